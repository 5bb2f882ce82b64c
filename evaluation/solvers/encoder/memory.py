"""Memory limits for a forward pass, and recovery from out-of-memory errors."""

import ctypes
import gc
import sys
from collections.abc import Callable

import torch

from evaluation.solvers.devices import is_out_of_memory

_MIN_TOKENS = 64
# A CPU gains little from a larger pass. A base-sized model keeps about 1.5 MB for each token.
_MAX_CPU_TOKENS = 512


class TokenBudget:
    """The max tokens in one pass, halved whenever a pass runs out of memory."""

    def __init__(self, token_count: int, device: torch.device) -> None:
        is_cpu = device.type == "cpu"
        self.token_count = min(token_count, _MAX_CPU_TOKENS) if is_cpu else token_count
        self.retry_count = 0

    def run_with_retry[T](self, attempt: Callable[[int], T], cleanup: Callable[[], None]) -> T:
        """Return `attempt(token_count)`, halving `token_count` after each out-of-memory error.

        `cleanup` frees the tensors of a failed attempt.
        """
        while True:
            try:
                return attempt(self.token_count)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error) or self.token_count <= _MIN_TOKENS:
                    raise
            # Outside the handler, whose traceback references the attempt's activations.
            self.token_count = max(self.token_count // 2, _MIN_TOKENS)
            self.retry_count += 1
            cleanup()
            gc.collect()
            torch.cuda.empty_cache()


def trim_heap() -> None:
    """Return free heap pages to the system. glibc otherwise keeps those below a live block."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
