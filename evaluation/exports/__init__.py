"""Exports of a frozen release in the formats of other tools, as described in docs/formats.md."""

# Imported on demand: a data card needs NumPy and the audit, which would slow down a plain export.
EXPORTERS = {
    "jsonl": "riddles.releases.export:export_release_files",
    "mdriddle": "evaluation.exports.mdriddle:export_mdriddle_files",
    "hf": "evaluation.exports.huggingface:export_huggingface_files",
    "lm-eval": "evaluation.exports.lm_eval:export_lm_eval_files",
}
