"""Wall-clock time that includes the work still queued on a GPU."""

import time
from typing import NamedTuple

import torch


class Timing(NamedTuple):
    seconds: float
    warmup_seconds: float


def read_clock(device: torch.device) -> float:
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()
