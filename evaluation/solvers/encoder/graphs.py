"""Transfer of index arrays to a device, and replay of a function of them as a CUDA graph."""

import gc
from collections.abc import Callable, Hashable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.cuda import CUDAGraph

from evaluation.solvers.encoder.layout import Indices


@cache
def get_stream(device: torch.device, purpose: str) -> torch.cuda.Stream:
    """Return the cached CUDA stream for `purpose`; cuBLAS allocates a workspace per stream."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def upload_arrays(arrays: Sequence[Indices], device: torch.device) -> list[Tensor]:
    """Copy `arrays` to `device` in one transfer, without waiting for queued CUDA work."""
    is_cuda = device.type == "cuda"
    return _split_buffer(_join_arrays(arrays, is_cuda).to(device, non_blocking=is_cuda), arrays)


def _join_arrays(arrays: Sequence[Indices], pin_memory: bool) -> Tensor:
    """Concatenate `arrays` into one flat int64 host tensor, optionally in pinned memory."""
    size = sum(array.size for array in arrays)
    buffer = torch.empty(size, dtype=torch.int64, pin_memory=pin_memory)
    np.concatenate(arrays, axis=None, out=buffer.numpy())
    return buffer


def _split_buffer(buffer: Tensor, arrays: Sequence[Indices]) -> list[Tensor]:
    """Split the flat tensor `buffer` into views with the shapes of `arrays`."""
    parts = torch.split(buffer, [array.size for array in arrays])
    return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]


class GraphCache:
    """One CUDA graph for each combination of input shapes.

    The first call with given shapes runs eagerly, which initialises its kernels. The second is
    captured, so a shape that occurs once costs no capture. All graphs share one memory pool:
    a function must write its results to tensors that were allocated beforehand.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = get_stream(device, "capture")
        self._pool = torch.cuda.graph_pool_handle()
        self._warmed_up: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[CUDAGraph, Tensor]] = {}

    def __len__(self) -> int:
        return len(self._graphs)

    def run_function(
        self, function: Callable[..., None], arrays: Sequence[Indices], variant: Hashable
    ) -> None:
        """Call `function` on `arrays` as tensors, replaying a CUDA graph for repeated shapes.

        `variant` identifies `function` in the cache key.
        """
        key = (variant, *(array.shape for array in arrays))
        host_buffer = _join_arrays(arrays, pin_memory=True)
        if key in self._graphs:
            graph, buffer = self._graphs[key]
            buffer.copy_(host_buffer, non_blocking=True)
            graph.replay()
            return
        buffer = host_buffer.to(self._device, non_blocking=True)
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                if key not in self._warmed_up:
                    function(*_split_buffer(buffer, arrays))
                    self._warmed_up.add(key)
                    return
                graph = self._capture_graph(function, _split_buffer(buffer, arrays))
                self._graphs[key] = graph, buffer
                graph.replay()
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)

    def _capture_graph(self, function: Callable[..., None], inputs: list[Tensor]) -> CUDAGraph:
        """Record the call `function(*inputs)` as a CUDA graph, with garbage collection paused."""
        # torch.cuda.graph would also synchronize and empty the allocator's cache, every time.
        graph = CUDAGraph()
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        was_gc_enabled = gc.isenabled()
        gc.disable()  # Destroying another graph would invalidate the capture.
        try:
            function(*inputs)
        finally:
            if was_gc_enabled:
                gc.enable()
            graph.capture_end()
        return graph
