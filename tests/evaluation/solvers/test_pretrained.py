"""Loading of damaged and untrusted checkpoints, through the encoder solver."""

import json
import logging
import shutil

import pytest
import torch

from evaluation.solvers.base import SolverError
from tests.support.encoder_runs import load_encoder, train_and_score


@pytest.fixture
def model_path(bert_path, tmp_path):
    return shutil.copytree(bert_path, tmp_path / "model")


def edit_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda path: (path / "config.json").unlink(), "Check the name"),
        (lambda path: (path / "vocab.txt").unlink(), "tokenizer's files"),
        (lambda path: (path / "model.safetensors").write_bytes(b"cut"), "Download the model"),
        (lambda path: edit_config(path, num_hidden_layers=3), "lacks weights"),
        (lambda path: edit_config(path, intermediate_size=8), "lacks weights"),
        (lambda path: edit_config(path, vocab_size=20), "more tokens .* than vocab_size=20"),
    ],
)
def test_load_explains_corrupt_model(model_path, corrupt, message):
    corrupt(model_path)
    with pytest.raises(SolverError, match=message):
        load_encoder(model_path)


def test_load_logs_no_warning_for_new_head(bert_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    train_and_score(bert_path, epochs=1)
    assert not caplog.records


def test_load_never_runs_remote_code(model_path):
    marker = model_path / "executed"
    code = f"open({str(marker)!r}, 'w').close()\nclass Config: pass\n"
    (model_path / "custom.py").write_text(code)
    edit_config(model_path, model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    with pytest.raises(SolverError, match="code of its own"):
        load_encoder(model_path)
    assert not marker.exists()


def test_load_never_runs_pickled_code(model_path):
    marker = model_path / "executed"

    class MarkerWriter:
        def __reduce__(self):
            return open, (str(marker), "w")

    (model_path / "model.safetensors").unlink()
    torch.save({"weight": MarkerWriter()}, model_path / "pytorch_model.bin")
    with pytest.raises(SolverError, match="weights"):
        load_encoder(model_path)
    assert not marker.exists()


def test_load_disables_hub_kernels(bert_path):
    assert not load_encoder(bert_path).scorer.model.use_kernels


def test_load_ignores_configured_attention_kernel(model_path):
    edit_config(model_path, attn_implementation="unknown", _attn_implementation="unknown")
    assert train_and_score(model_path, epochs=1)[1]["steps"] == 4
