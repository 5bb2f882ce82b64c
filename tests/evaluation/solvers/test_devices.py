import pytest
import torch

from evaluation.solvers.base import SolverError
from evaluation.solvers.devices import Hardware, select_hardware


@pytest.mark.parametrize(
    ("capability", "dtype"), [(6, torch.float32), (7, torch.float16), (8, torch.bfloat16)]
)
def test_select_hardware_uses_native_gpu_precision(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_50", "sm_90"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (capability, 0))
    monkeypatch.setattr(
        torch.cuda,
        "is_bf16_supported",
        lambda including_emulation=True: including_emulation or capability >= 8,
    )
    assert select_hardware() == Hardware(torch.device("cuda"), dtype)
    assert select_hardware(mixed_precision=False).dtype == torch.float32


@pytest.mark.parametrize(("flag", "dtype"), [("avx2", torch.float32), ("amx_bf16", torch.bfloat16)])
def test_select_hardware_uses_native_cpu_precision(monkeypatch, flag, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {flag: True})
    assert select_hardware("cpu").dtype == dtype


def test_hardware_metadata_names_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Tesla T4")
    metadata = Hardware(torch.device("cuda"), torch.float16).get_metadata()
    assert metadata == {"device": "cuda", "precision": "float16", "device_name": "Tesla T4"}


def test_select_hardware_names_missing_device(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(SolverError, match="no cuda device"):
        select_hardware("cuda")
