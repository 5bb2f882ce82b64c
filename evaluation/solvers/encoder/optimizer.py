"""AdamW with gradient clipping and loss scaling, on flat buffers and with no host round trip."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from evaluation.solvers.encoder.parameters import ALIGNMENT, FlatParameters

_MAX_GRADIENT_NORM = 1.0
_INITIAL_FLOAT16_SCALE = 2.0**16
_SCALE_GROWTH = 2 ** (1 / 2000)  # doubles in 2,000 steps without overflow, as GradScaler does


class Optimizer:
    """AdamW, with weight decay on matrices only.

    Attributes:
        state: The tensors to save in a checkpoint and pass to the constructor on resuming.
        loss_scale: The factor by which to multiply the loss before the backward pass. Unlike
            bfloat16, float16 would round small gradients to zero.
    """

    def __init__(
        self,
        parameters: FlatParameters,
        weight_decay: float,
        dtype: torch.dtype,
        state: dict[str, Tensor] | None = None,
    ) -> None:
        self._parameters, self._weight_decay = parameters, weight_decay
        self._scales_loss = dtype == torch.float16
        values = parameters.values
        state = state or {
            "first_moments": torch.zeros_like(values),
            "second_moments": torch.zeros_like(values),
            "matrix_steps": torch.zeros(()),
            "vector_steps": torch.zeros(()),
            "float16_scale": torch.tensor(_INITIAL_FLOAT16_SCALE),
        }
        self.state = {name: tensor.to(values.device) for name, tensor in state.items()}
        self.loss_scale = self.state["float16_scale"] if self._scales_loss else values.new_ones(())

    def apply_update(self, learning_rate: float) -> None:
        """Take one AdamW step with gradient clipping, and adjust the float16 loss scale."""
        parameters, state = self._parameters, self.state
        # In two stages, because a float32 sum of 100 million terms loses accuracy on a CPU.
        row_norms = torch.linalg.vector_norm(parameters.gradients.view(-1, ALIGNMENT), dim=1)
        norm = torch.linalg.vector_norm(row_norms)
        # The fused kernel divides by this, so unscaling and clipping need no pass of their own.
        divisor = torch.maximum(norm / _MAX_GRADIENT_NORM, self.loss_scale)
        overflowed = ~norm.isfinite() if self._scales_loss else None
        for region, step_count, weight_decay in (
            (slice(parameters.vector_start), state["matrix_steps"], self._weight_decay),
            (slice(parameters.vector_start, None), state["vector_steps"], 0.0),
        ):
            adamw(
                [parameters.values[region]],
                [parameters.gradients[region]],
                [state["first_moments"][region]],
                [state["second_moments"][region]],
                [],
                [step_count],
                fused=True,
                grad_scale=divisor,
                found_inf=None if overflowed is None else overflowed.float(),
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=weight_decay,
                eps=1e-8,
                maximize=False,
            )
        parameters.refresh_half_copy()
        if overflowed is not None:
            self.loss_scale *= torch.where(overflowed, 0.5, _SCALE_GROWTH)
