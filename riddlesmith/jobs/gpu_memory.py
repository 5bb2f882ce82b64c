import gc
import sys


def release_gpu_memory() -> None:
    """Return all GPU memory except the CUDA context to the driver, without importing torch."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return
    gc.collect()  # Reference cycles, such as those of a traceback, keep a model allocated.
    torch._C._cuda_clearCublasWorkspaces()  # Each one pins the whole segment that it is in.
    torch.cuda.empty_cache()
