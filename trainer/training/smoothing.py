"""Evens out the inputs of an encoder's linear layers, so that 8 bits can hold them.

All of an input's channels share one 8-bit scale, and a few are many times larger than the rest, which leaves the rest
a handful of steps. As in SmoothQuant, part of each channel's size moves into the weights. The output does not change.
"""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from trainer.model.network import Network
from trainer.model.tokens import Piece


@torch.no_grad()
def smoothed(network: Network, sample: Sequence[Piece]) -> Network:
    """A copy of the network, fitted to the sizes that `sample` shows."""
    network = copy.deepcopy(network)
    seen: dict[nn.Linear, list[Tensor]] = {}

    def watch(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        tokens = inputs[0].flatten(end_dim=-2)
        seen.setdefault(layer, []).append(torch.stack([tokens.amin(0), tokens.mean(0), tokens.amax(0)]))

    layers = [module for module in network.encoder.modules() if isinstance(module, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(watch) for layer in layers]
    network.encode(sample)
    for hook in hooks:
        hook.remove()
    for layer, batches in seen.items():
        lows, means, highs = torch.stack(batches, dim=1)
        centre = means.mean(0)
        size = torch.maximum(highs.amax(0) - centre, centre - lows.amin(0)).clamp(min=1e-3)
        # A channel that was quiet in the sample may not be elsewhere, so none counts as smaller than the median.
        shrink = size.clamp(min=size.median()).rsqrt()
        layer.bias = nn.Parameter(layer(centre))
        layer.weight = nn.Parameter(layer.weight / shrink)
        layer.register_forward_pre_hook(partial(_even_out, centre, shrink))
    return network


def _even_out(centre: Tensor, shrink: Tensor, _layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return (inputs[0] - centre) * shrink
