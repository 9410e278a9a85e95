"""A pretrained encoder from Hugging Face, and the device to train it on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from labelwright.errors import InputError
from labelwright.home import expand_home

_MAX_TOKENS = 512


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_encoder(name: str, dropped_layers: int, setting: str = "train.encoder") -> tuple[Any, Tokenizer, int]:
    """The encoder without its top layers, its tokenizer, and the most tokens that it can read."""
    source = str(expand_home(name)) if name.startswith("~") else name
    try:
        with quietly():
            tokenizer = AutoTokenizer.from_pretrained(source)
            encoder = AutoModel.from_pretrained(source, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{setting}: cannot load '{name}' ({str(error).splitlines()[0]}). Give the hub name or the folder of "
            "a Hugging Face encoder; a hub name needs the network the first time."
        ) from None
    if encoder.config.is_encoder_decoder or not tokenizer.is_fast:
        raise InputError(f"{setting}: '{name}' is not a plain encoder with a fast tokenizer. Choose one like BERT.")
    if (layers := layers_of(encoder)) and dropped_layers:
        kept = max(1, len(layers) - dropped_layers)
        del layers[kept:]
        encoder.config.num_hidden_layers = kept
        if getattr(encoder.config, "layer_types", None):
            encoder.config.layer_types = encoder.config.layer_types[:kept]
    # RoBERTa's first two positions are reserved.
    positions = getattr(encoder.config, "max_position_embeddings", _MAX_TOKENS + 2) - 2
    return encoder.eval(), tokenizer.backend_tokenizer, min(_MAX_TOKENS, tokenizer.model_max_length, positions)


def layers_of(encoder: Any) -> nn.ModuleList:
    """The stack of layers, whatever the architecture calls it. Empty where layers share weights, as in ALBERT."""
    stacks = (module for module in encoder.modules() if isinstance(module, nn.ModuleList))
    return next((stack for stack in stacks if len(stack) == encoder.config.num_hidden_layers), nn.ModuleList())


@contextmanager
def quietly() -> Iterator[None]:
    """Transformers draws bars and lists the unused language-model head on every load."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
