"""Diagnosis of an NVIDIA GPU that the installed PyTorch build cannot use."""

import os
import re
import subprocess

import torch

_NVIDIA_SMI_TIMEOUT_SECONDS = 10
_INSTALL_URL = "https://pytorch.org/get-started/locally/"
_MIN_DRIVER_BY_CUDA_MAJOR = {12: 525, 13: 580}


def is_cuda_usable() -> bool:
    """Return whether CUDA is available and the GPU is new enough for this PyTorch build.

    `torch.cuda.is_available` is also true for a GPU that is too old.
    """
    if not torch.cuda.is_available():
        return False
    major, minor = torch.cuda.get_device_capability()
    architectures = re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    return 10 * major + minor >= min(map(int, architectures), default=0)


def explain_unusable_gpu() -> str:
    """Return why CUDA is unusable and how to fix it, or "" if there is no NVIDIA GPU."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or (gpu := _query_nvidia_smi()) is None:
        return ""
    name, driver = gpu
    cuda = torch.version.cuda
    min_driver = _MIN_DRIVER_BY_CUDA_MAJOR.get(int(cuda.split(".")[0]), 0) if cuda else 0
    if not cuda:
        cause, fix = "it was built without CUDA", "Install a CUDA build"
    elif torch.cuda.is_available():
        cause = "it has no kernels for a GPU this old"
        fix = "Install a build for an older CUDA version"
    elif int(driver.split(".")[0]) < min_driver:
        cause = f"CUDA {cuda} needs driver {min_driver} or newer, and the driver is {driver}"
        fix = "Update the NVIDIA driver, or install a build for an older CUDA version"
    else:
        cause = f"CUDA {cuda} failed to initialise with driver {driver}"
        fix = "Check CUDA_VISIBLE_DEVICES and access to the GPU, or install a build for this driver"
    return (
        f"PyTorch {torch.__version__} cannot use this worker's {name}: {cause}. "
        f"{fix} ({_INSTALL_URL}), then restart the worker."
    )


def _query_nvidia_smi() -> tuple[str, str] | None:
    """Return the name and driver version of the first GPU."""
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        output = subprocess.check_output(
            command, stderr=subprocess.DEVNULL, text=True, timeout=_NVIDIA_SMI_TIMEOUT_SECONDS
        )
    except OSError, subprocess.SubprocessError:
        return None
    match = re.search(r"^(.+), (\d+[\d.]*)$", output, re.MULTILINE)
    return (match[1], match[2]) if match else None
