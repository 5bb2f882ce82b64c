"""A model's parameters and gradients as views of flat buffers.

Clipping, the optimizer step and the cast to 16 bits then take a few kernels in all, and the
gradient has a fixed address, which CUDA graphs require.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from evaluation.solvers.encoder.layout import round_up

ALIGNMENT = 1024  # elements


@dataclass(frozen=True, eq=False)
class Projection:
    """One or more linear layers with the same input, viewed as a single layer."""

    weights: dict[torch.dtype, tuple[Tensor, Tensor]]  # matrix and bias in each precision
    matrix_gradient: Tensor
    bias_gradient: Tensor


class FlatParameters:
    """The parameters of `model`, moved into one float32 buffer on `device`.

    The buffer holds, in order: matrices outside `linear_groups` (mostly embeddings), the matrices
    of `linear_groups`, and all vectors. The last two regions have a copy in `dtype`.
    """

    def __init__(
        self,
        model: nn.Module,
        linear_groups: Sequence[tuple[nn.Linear, ...]],
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        matrix_groups: list[list[Tensor]] = [[m.weight for m in group] for group in linear_groups]
        bias_groups: list[list[Tensor]] = [[m.bias for m in group] for group in linear_groups]
        grouped = {parameter for group in matrix_groups + bias_groups for parameter in group}
        self.ungrouped = [p for p in model.parameters() if p not in grouped]
        regions: list[Sequence[Sequence[Tensor]]] = [
            [[p] for p in self.ungrouped if p.dim() > 1],
            matrix_groups,
            [*bias_groups, *([p] for p in self.ungrouped if p.dim() <= 1)],
        ]
        self._offsets: dict[Tensor, int] = {}
        size, region_ends = 0, []
        for region in regions:
            for group in region:
                for parameter in group:
                    self._offsets[parameter] = size
                    size += parameter.numel()
                size = round_up(size, ALIGNMENT)
            region_ends.append(size)
        self.projection_start, self.vector_start, _ = region_ends

        self.values = torch.zeros(size, device=device)
        self.gradients = torch.zeros(size, device=device)
        for parameter in self._offsets:
            parameter.data = self._get_view(self.values, [parameter]).copy_(parameter.detach())
        model.to(device)  # its buffers
        self._copies = {torch.float32: self.values[self.projection_start :]}
        self._copies[dtype] = self._copies[torch.float32].to(dtype)
        self.projections = {
            linears: self._build_projection(matrices, biases)
            for linears, matrices, biases in zip(
                linear_groups, matrix_groups, bias_groups, strict=True
            )
        }
        self._gradient_views = {p: self._get_view(self.gradients, [p]) for p in self._offsets}

    def get_gradient(self, parameter: Tensor) -> Tensor:
        """Return the view of the flat gradient buffer that belongs to `parameter`."""
        return self._gradient_views[parameter]

    def refresh_half_copy(self) -> None:
        """Copy the float32 weights to their 16-bit buffer; call this after changing `values`."""
        for dtype, copy in self._copies.items():
            if dtype != torch.float32:
                copy.copy_(self._copies[torch.float32])

    def load_values(self, values: Tensor) -> None:
        """Overwrite all parameters with the flat tensor `values`, and update their 16-bit copy."""
        self.values.copy_(values)
        self.refresh_half_copy()

    def _build_projection(self, matrices: list[Tensor], biases: list[Tensor]) -> Projection:
        """Return weight and gradient views that merge a group of linear layers into one layer."""
        start = self.projection_start
        weights = {
            dtype: (self._get_view(copy, matrices, start), self._get_view(copy, biases, start))
            for dtype, copy in self._copies.items()
        }
        return Projection(
            weights,
            self._get_view(self.gradients, matrices),
            self._get_view(self.gradients, biases),
        )

    def _get_view(self, buffer: Tensor, group: Sequence[Tensor], buffer_start: int = 0) -> Tensor:
        """Return a view of 1-D `buffer` as the adjacent tensors `group`, joined on dimension 0."""
        start = self._offsets[group[0]] - buffer_start
        view = buffer[start : start + sum(parameter.numel() for parameter in group)]
        return view.view(group[0].shape if len(group) == 1 else (-1, *group[0].shape[1:]))
