"""Selection of the device and precision, and detection of out-of-memory errors."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from evaluation.solvers.base import SolverError
from evaluation.solvers.cuda_diagnostics import explain_unusable_gpu, is_cuda_usable

# Only CUDA's allocator has an exception class. The others, and cuBLAS, raise RuntimeError.
_OUT_OF_MEMORY = re.compile("(out of|can't allocate|not enough) memory|alloc_failed|bad_alloc")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32
    allow_graphs: bool = True  # False runs CUDA eagerly, as the reference for the graphs

    @property
    def scoring_dtype(self) -> torch.dtype:
        """The dtype for inference: the training dtype on CUDA, and float32 on other devices."""
        return self.dtype if self.device.type == "cuda" else torch.float32

    def get_metadata(self) -> dict[str, str | int]:
        """Return the device type, the precision, and the GPU name or CPU thread count."""
        metadata = {"device": self.device.type, "precision": str(self.dtype).removeprefix("torch.")}
        if self.device.type == "cuda":
            return {**metadata, "device_name": torch.cuda.get_device_name(self.device)}
        if self.device.type == "cpu":
            return {**metadata, "threads": torch.get_num_threads()}
        return {**metadata}


def select_hardware(
    device: str = "auto", mixed_precision: bool = True, warn: Callable[[str], None] | None = None
) -> Hardware:
    """Select the device and precision. This initialises CUDA, so never call it before a fork.

    `warn` is called if `auto` skips an NVIDIA GPU that PyTorch cannot use.
    """
    selected = device
    if device == "auto":
        selected = next(filter(_is_available, ("cuda", "mps", "cpu")))
    elif not _is_available(device):
        raise SolverError(
            (device == "cuda" and explain_unusable_gpu())
            or f"This worker has no {device} device. Set device=auto, or run the job on a worker "
            f"whose PyTorch build supports {device}."
        )
    if warn and device == "auto" and selected == "cpu" and (reason := explain_unusable_gpu()):
        warn(f"This run uses the CPU, which is much slower. {reason}")
    dtype = _get_native_dtype(selected) if mixed_precision else torch.float32
    return Hardware(torch.device(selected), dtype)


def _is_available(device_type: str) -> bool:
    """Return whether PyTorch can run on `device_type`: "cuda", "mps" or "cpu"."""
    if device_type == "cuda":
        return is_cuda_usable()
    return device_type == "cpu" or torch.backends.mps.is_available()


def _get_native_dtype(device_type: str) -> torch.dtype:
    """Return a 16-bit float dtype that the device supports natively, or float32 if it has none.

    float32 is several times faster than an emulated 16-bit dtype.
    """
    if device_type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        if torch.cuda.get_device_capability() >= (7, 0):
            return torch.float16
    elif device_type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        if capabilities.get("amx_bf16") or capabilities.get("avx512_bf16"):
            return torch.bfloat16
    return torch.float32


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error` reports that CPU or GPU memory is exhausted."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error).lower()))
    )


@contextmanager
def explain_out_of_memory(advice: str) -> Iterator[None]:
    """Convert an out-of-memory error into a `SolverError` that ends with `advice`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise SolverError(f"The model ran out of memory. {advice}") from error
