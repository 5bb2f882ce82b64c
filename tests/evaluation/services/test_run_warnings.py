"""The warning about an NVIDIA GPU that the installed PyTorch cannot use."""

import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(torch.backends.mps.is_available(), reason="auto selects MPS.")

from evaluation.models import Run  # noqa: E402
from evaluation.services.run_context import RunContext  # noqa: E402
from evaluation.services.runs import SolverConfig, request_run  # noqa: E402
from evaluation.solvers.base import SolverError  # noqa: E402
from evaluation.solvers.devices import select_hardware  # noqa: E402
from riddlesmith.progress import ignore_progress  # noqa: E402
from tests.support import tiny_models  # noqa: E402
from tests.support.actions import run_command  # noqa: E402


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Install a stub nvidia-smi that reports driver 550, and a CUDA 13 build with no device."""
    script = tmp_path / "nvidia-smi"
    script.write_text("#!/bin/sh\necho 'Tesla V100-SXM2-16GB, 550.54.15'\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    return script


def collect_warnings(device="auto"):
    warnings = []
    assert select_hardware(device, warn=warnings.append).device.type == "cpu"
    return warnings


@pytest.mark.parametrize(
    ("cuda_version", "is_available", "expected"),
    [
        ("13.0", False, "needs driver 580 or newer, and the driver is 550.54.15"),
        ("12.4", False, "failed to initialise"),
        (None, False, "built without CUDA"),
        ("13.0", True, "no kernels for a GPU this old"),
    ],
)
def test_warning_names_gpu_and_cause(nvidia_smi, monkeypatch, cuda_version, is_available, expected):
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    (warning,) = collect_warnings()
    assert expected in warning and "Tesla V100" in warning and "pytorch.org" in warning
    with pytest.raises(SolverError, match=expected):
        select_hardware("cuda")


def test_no_warning_when_cpu_is_chosen_or_no_gpu_exists(nvidia_smi, monkeypatch):
    assert collect_warnings("cpu") == []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert collect_warnings() == []
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    nvidia_smi.write_text("#!/bin/sh\necho 'No devices were found'\nexit 6\n")
    assert collect_warnings() == []


@pytest.mark.parametrize(
    ("solver", "write_model"),
    [("encoder", tiny_models.write_bert), ("likelihood", tiny_models.write_causal)],
)
def test_warning_is_logged_and_shown_on_finished_run(
    release, nvidia_smi, tmp_path, caplog, make_client, lead, solver, write_model
):
    model = write_model(tmp_path / "model")
    run_command("evaluate", "v1", "--solver", solver, "--model", model, "--type", "number")
    assert "needs driver 580" in caplog.text
    page = make_client(lead).get(Run.objects.get().get_absolute_url())
    assert page.content.decode().count("needs driver 580") == 1


def test_warning_is_shown_until_the_next_attempt(release, make_client, lead):
    run = request_run(release, SolverConfig("encoder"), lead)
    RunContext(run, ignore_progress).log_warning("This run uses the CPU.")
    assert b"This run uses the CPU." in make_client(lead).get(run.get_absolute_url()).content
    RunContext(Run.objects.get(), ignore_progress)
    assert b"This run uses the CPU." not in make_client(lead).get(run.get_absolute_url()).content
