"""Export as a task for lm-evaluation-harness."""

import re
from importlib import resources

from django.utils.translation import gettext as _

from evaluation.exports.huggingface import export_huggingface_files, format_yaml
from riddles.models import Release
from riddles.splits import SPLITS, TEST, TRAIN
from riddlesmith.exceptions import ApplicationError


def export_lm_eval_files(release: Release) -> dict[str, bytes]:
    """Return the Hugging Face files plus a task definition and its data loader, by file name."""
    files = export_huggingface_files(release)
    if f"{TEST}.jsonl" not in files:
        raise ApplicationError(_("The lm-eval format needs a non-empty test split."))
    name = "riddlesmith_" + re.sub(r"\W", "_", release.name)
    splits = [split for split in SPLITS if f"{split}.jsonl" in files]
    task = {
        "task": name,
        "output_type": "multiple_choice",
        **{f"{'training' if split == TRAIN else split}_split": split for split in splits},
        "doc_to_text": "谜面：{{question}}{% if hint %}（{{hint}}）{% endif %}\n谜底：",
        "doc_to_choice": "choices",
        "doc_to_target": "label",
        "target_delimiter": "",
        "metric_list": [
            {"metric": metric, "aggregation": "mean", "higher_is_better": True}
            for metric in ("acc", "acc_norm")
        ],
        "metadata": {"version": 1, "release_hash": release.hash},
    }
    definition = f"{format_yaml(task)}custom_dataset: !function riddles_beside.load\n"
    loader = resources.read_binary("evaluation.exports", "riddles_beside.txt")
    return files | {f"{name}.yaml": definition.encode(), "riddles_beside.py": loader}
