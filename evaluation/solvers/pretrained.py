"""Loaders for a model on the hub or in a directory. None runs code that the model ships."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer, BertTokenizer
from transformers.utils.hub import cached_file

from evaluation.file_hashes import hash_file
from evaluation.solvers.base import SolverError
from evaluation.solvers.devices import is_out_of_memory

# Given only .bin weights, transformers would have the hub convert them, and fetch them again.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
# The load report warns about a new head. `load_weights` rejects other missing weights itself.
logging.getLogger("transformers.modeling_utils").addFilter(
    lambda record: record.levelno > logging.WARNING or "LOAD REPORT" not in record.getMessage()
)


@contextmanager
def _explain_load_error(model: str, component: str, advice: str) -> Iterator[None]:
    """Convert an error in loading a model into a `SolverError`; re-raise out-of-memory errors."""
    try:
        yield
    except Exception as error:  # Five libraries read these files, each with its own exceptions.
        if is_out_of_memory(error):
            raise
        if "trust_remote_code" in str(error):
            raise SolverError(
                f"{model} needs code of its own, which is never run here. "
                "Choose a model whose architecture transformers includes."
            ) from error
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise SolverError(f"Cannot load the {component} of {model}. {advice} ({reason})") from error


def load_config(model: str) -> Any:
    """Load a model's transformers configuration from the Hugging Face Hub or a directory."""
    advice = (
        "Check the name and that this worker can reach the model hub, "
        "or download the model and configure its directory."
    )
    with _explain_load_error(model, "configuration", advice):
        return AutoConfig.from_pretrained(model, trust_remote_code=False)


def load_tokenizer(model: str, config: Any) -> Any:
    """Load a pretrained model's tokenizer; raise `SolverError` if it is missing or empty."""
    # Chinese ALBERT and RoBERTa checkpoints ship BERT's vocab.txt. Selecting by architecture,
    # AutoTokenizer would build an empty tokenizer that maps everything to [UNK].
    is_wordpiece = config.model_type in ("albert", "roberta") and _has_file(model, "vocab.txt")
    tokenizer_class: Any = BertTokenizer if is_wordpiece else AutoTokenizer
    advice = "Put the tokenizer's files beside the weights."
    with _explain_load_error(model, "tokenizer", advice):
        tokenizer = tokenizer_class.from_pretrained(model, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise SolverError(f"The tokenizer of {model} has no vocabulary. {advice}")
    return tokenizer


def load_weights(auto_class: Any, model: str, dtype: torch.dtype, *optional_names: str) -> Any:
    """Load the network. Only weights whose key contains one of `optional_names` may be missing."""
    advice = "Download the model again, or choose another."
    with _explain_load_error(model, "weights", advice):
        network, report = auto_class.from_pretrained(
            model,
            dtype=dtype,
            trust_remote_code=False,
            weights_only=True,
            use_kernels=False,  # or on CUDA it would fetch kernels from the hub and run them
            attn_implementation=None,  # or config.json could name a kernel to fetch and run
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    for key in sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}):
        if not any(name in key for name in optional_names):
            raise SolverError(f"The checkpoint of {model} lacks weights such as {key}. {advice}")
    return network


def get_model_revision(model: str) -> str:
    """Return the hub's commit hash, or for a directory a digest of its weight files."""
    path = Path(model)
    if not path.is_dir():
        return Path(cached_file(model, "config.json", local_files_only=True) or "").parent.name
    shards = sorted(path.glob("*.safetensors")) or sorted(path.glob("pytorch_model*.bin"))
    return f"sha256:{hashlib.sha256(b''.join(map(hash_file, shards))).hexdigest()}"


def _has_file(model: str, filename: str) -> bool:
    """Return whether the model's Hub repository or local directory contains `filename`."""
    try:
        return cached_file(model, filename) is not None
    except OSError:
        return False
