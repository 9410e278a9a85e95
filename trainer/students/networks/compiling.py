"""Writes a BERT-like encoder as an ONNX graph in 8 bits, straight from its weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from onnx import GraphProto, TensorProto, helper
from torch import Tensor, nn

_ARCHITECTURES = ("bert", "roberta", "xlm-roberta", "camembert")
_FUSED = "com.microsoft"
# A copy of a whole multilingual vocabulary's vectors would take 770 MB.
_ROWS_AT_ONCE = 4096


def is_like_bert(encoder: Any) -> bool:
    config = encoder.config
    return config.model_type in _ARCHITECTURES and config.hidden_act == "gelu" and not config.is_decoder


@torch.no_grad()
def compile_encoder(encoder: Any, layers: Sequence[int], sample: Sequence[Sequence[int]]) -> bytes:
    """From one text's `ids` to its tokens' states after `layers`, side by side.

    The rows of `sample` show how large each layer's inputs are.
    """
    graph = _Graph(_input_ranges(encoder, sample))
    states = [graph.embed(encoder.embeddings)]
    for layer in encoder.encoder.layer[: max(layers)]:
        states.append(graph.transform(states[-1], layer))
    graph.nodes.append(helper.make_node("Concat", [states[n] for n in layers], ["states"], axis=2))
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"])
    output = helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, "tokens", None])
    graph.model.graph.MergeFrom(helper.make_graph(graph.nodes, "encoder", [ids], [output]))
    return bytes(graph.model.SerializeToString())


def _input_ranges(encoder: Any, sample: Sequence[Sequence[int]]) -> dict[nn.Module, Tensor]:
    """For each linear layer, the lowest, mean and highest value of each input channel."""
    seen: dict[nn.Module, list[Tensor]] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        seen.setdefault(layer, []).append(inputs[0][0])

    linear = [module for module in encoder.encoder.modules() if isinstance(module, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(watch) for layer in linear]
    for ids in sample:
        encoder(torch.tensor([ids]))
    for hook in hooks:
        hook.remove()
    inputs = ((layer, torch.cat(rows)) for layer, rows in seen.items())
    return {layer: torch.stack([tokens.amin(0), tokens.mean(0), tokens.amax(0)]) for layer, tokens in inputs}


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, ranges: dict[nn.Module, Tensor]) -> None:
        self._ranges = ranges
        self.nodes: list[Any] = []
        # The weights go straight into it, since each of ONNX's helpers would copy them.
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        self.model = helper.make_model(GraphProto(), opset_imports=opsets, ir_version=8)

    def embed(self, embeddings: Any) -> str:
        table, scales = _rounded(embeddings.word_embeddings.weight, 127)
        words = self._add("Cast", self._add("Gather", table, "ids"), to=TensorProto.FLOAT)
        words = self._add("Mul", words, self._add("Gather", scales[:, None], "ids"))
        # RoBERTa counts positions from after its padding token.
        first = getattr(embeddings, "padding_idx", -1) + 1
        places = embeddings.position_embeddings.weight[first:] + embeddings.token_type_embeddings.weight[0]
        used = self._add("Slice", places, torch.tensor([0]), self._add("Shape", "ids", start=1))
        return self._normalise(words, used, embeddings.LayerNorm)

    def transform(self, states: str, layer: Any) -> str:
        own = layer.attention.self
        parts = self._linear(states, own.query, own.key, own.value)
        attended = self._add("MultiHeadAttention", *parts, domain=_FUSED, num_heads=own.num_attention_heads)
        (mixed,) = self._linear(attended, layer.attention.output.dense)
        states = self._normalise(mixed, states, layer.attention.output.LayerNorm)
        (wide,) = self._linear(states, layer.intermediate.dense)
        narrow = self._narrow(self._add("Gelu", wide, domain=_FUSED), layer.output.dense)
        return self._normalise(narrow, states, layer.output.LayerNorm)

    def _linear(self, states: str, *layers: nn.Linear) -> list[str]:
        # A few channels are many times larger than the rest, and would leave those a handful of steps. As in
        # SmoothQuant, part of their size moves into the weights.
        low, centre, high = self._ranges[layers[0]]
        size = torch.maximum(high - centre, centre - low).clamp(min=1e-3)
        shrink = size.clamp(min=size.median()).rsqrt()
        even = self._add("Mul", self._add("Sub", states, centre), shrink)
        results = []
        for layer in layers:
            # Without VNNI, x86 adds 8-bit products in 16 bits, where a full range of weights would overflow.
            weight, scales = _rounded(layer.weight / shrink, 63)
            results.append(self._add("DynamicQuantizeMatMul", even, weight.T, scales, "", layer(centre), domain=_FUSED))
        return results

    def _narrow(self, wide: str, layer: nn.Linear) -> str:
        # Here one token can be a thousand times larger than the others, so each gets a scale of its own.
        shrink = self._ranges[layer][2].clamp(min=self._ranges[layer][2].median().clamp(min=1e-3)).rsqrt()
        even = self._add("Mul", wide, shrink)
        sizes = self._add("Max", self._add("ReduceMax", even, axes=[2]), torch.tensor(0.1))
        weight, scales = _rounded(layer.weight / shrink, 63)
        product = self._add("DynamicQuantizeMatMul", self._add("Div", even, sizes), weight.T, scales, domain=_FUSED)
        return self._add("Add", self._add("Mul", product, sizes), layer.bias)

    def _normalise(self, first: str, second: str, norm: nn.LayerNorm) -> str:
        total = self._add("Add", first, second)
        return self._add("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def _add(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._store(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def _store(self, value: Tensor) -> str:
        weights, array = self.model.graph.initializer, np.asarray(value.detach())
        name, kind = f"weight{len(weights)}", helper.np_dtype_to_tensor_dtype(array.dtype)
        weights.add(name=name, data_type=kind, dims=array.shape, raw_data=array.tobytes())
        return name


def _rounded(weight: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Whole numbers up to `most`, and each row's scale."""
    scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=1e-12) / most
    whole = torch.empty(weight.shape, dtype=torch.int8)
    for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(weight), _ROWS_AT_ONCE)):
        whole[rows] = (weight[rows] / scales[rows, None]).round_()
    return whole, scales
