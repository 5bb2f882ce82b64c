"""A backward pass that writes straight into the flat gradient buffer."""

from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from evaluation.solvers.encoder.graphs import get_stream
from evaluation.solvers.encoder.parameters import FlatParameters, Projection


class GradientWriter:
    """Projections and embeddings whose weight gradients are computed outside autograd.

    Autograd would allocate each gradient anew, cast it and add it to the buffer. On CUDA the
    weight gradients also go to a second stream, since the rest of the backward pass does not
    depend on them.
    """

    def __init__(self, parameters: FlatParameters) -> None:
        self.parameters = parameters
        device = parameters.values.device
        self._stream = get_stream(device, "weight gradients") if device.type == "cuda" else None
        self._lookups: list[tuple[nn.Embedding, Tensor, Tensor]] = []
        self._stale: set[Projection] = set()  # their gradients are those of the previous step
        self._in_flight: list[Tensor] = []  # kept from the allocator until the streams join

    def apply_projection(self, projection: Projection, inputs: Tensor) -> Tensor:
        """Apply the linear layer `projection` to 2-D `inputs`, in the dtype of `inputs`.

        Register a hook that writes the layer's parameter gradients during the backward pass.
        """
        outputs = functional.linear(inputs, *projection.weights[inputs.dtype])
        if outputs.requires_grad:
            hook = partial(self._write_projection_gradient, projection, inputs.detach())
            outputs.register_hook(hook)  # type: ignore[no-untyped-call]
        return outputs

    def lookup_embeddings(self, embedding: nn.Embedding, indices: Tensor) -> Tensor:
        """Return the embedding vectors at `indices`, and record the lookup for `backward`."""
        vectors = embedding.weight.detach().index_select(0, indices)
        if torch.is_grad_enabled():
            self._lookups.append((embedding, indices, vectors.requires_grad_()))
        return vectors

    def backward(self, loss: Tensor, accumulate: bool) -> None:
        """Store the gradient of `loss`, or with `accumulate` add it to the stored gradient."""
        parameters, lookups = self.parameters, self._lookups
        self._stale = set() if accumulate else set(parameters.projections.values())
        if not accumulate:
            parameters.gradients[: parameters.projection_start].zero_()
            parameters.gradients[parameters.vector_start :].zero_()
        try:
            inputs = [*parameters.ungrouped, *(vectors for _, _, vectors in lookups)]
            gradients = torch.autograd.grad(loss, inputs, allow_unused=True)
            count = len(parameters.ungrouped)
            for (embedding, indices, _), gradient in zip(lookups, gradients[count:], strict=True):
                self._add_rows(parameters.get_gradient(embedding.weight), indices, gradient)
            targets, sources = [], []
            for parameter, gradient in zip(parameters.ungrouped, gradients[:count], strict=True):
                if gradient is not None:
                    targets.append(parameters.get_gradient(parameter))
                    sources.append(gradient)
            torch._foreach_add_(targets, sources)
        finally:
            self.release_tensors()

    def release_tensors(self) -> None:
        """Wait for the CUDA stream that computes gradients, and free the tensors kept for it.

        This also works after an interrupted backward pass.
        """
        if self._stream is not None and self._in_flight:
            torch.cuda.current_stream().wait_stream(self._stream)
        self._in_flight.clear()
        self._lookups.clear()

    @staticmethod
    def _add_rows(target: Tensor, indices: Tensor, rows: Tensor) -> None:
        """Add `rows` to the tensor `target` at `indices`, deterministically even on CUDA."""
        if not rows.is_cuda:
            target.index_add_(0, indices, rows)
            return
        # On CUDA index_add_ sums in a random order. Here equal indices write equal sums.
        target[indices] += (indices[:, None] == indices).to(rows.dtype) @ rows

    def _write_projection_gradient(
        self, projection: Projection, inputs: Tensor, output_gradient: Tensor
    ) -> None:
        """Compute a linear layer's weight and bias gradients into the flat gradient buffer."""
        overwrite = projection in self._stale  # ALBERT applies a projection many times
        self._stale.discard(projection)
        if self._stream is not None:
            self._in_flight += (inputs, output_gradient)
            self._stream.wait_stream(torch.cuda.current_stream())
        target = projection.matrix_gradient
        with nullcontext() if self._stream is None else torch.cuda.stream(self._stream):
            if inputs.dtype == target.dtype:
                target.addmm_(output_gradient.T, inputs, beta=0 if overwrite else 1)
            elif not overwrite:
                target.add_(output_gradient.T @ inputs)
            elif target.is_cuda:
                torch.mm(output_gradient.T, inputs, out_dtype=target.dtype, out=target)
            else:
                target.copy_(output_gradient.T @ inputs)
            projection.bias_gradient.add_(output_gradient.sum(0, dtype=torch.float32))
