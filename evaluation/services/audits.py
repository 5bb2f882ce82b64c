"""Release audits: all probes, cross-split duplicates and tokenizer collisions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db import IntegrityError
from django.utils.translation import gettext as _

from evaluation.models import Audit
from evaluation.services.follow_up_jobs import enqueue_audit
from evaluation.solvers.encoder.settings import DEFAULT_MODEL
from riddles.models import Release
from riddles.probes import ProbeCase
from riddles.probes.runner import ProbeResult, run_probes
from riddles.splits import TEST, TRAIN
from riddles.text.normalization import get_loose_key
from riddles.text.similarity import find_near_duplicates
from riddlesmith.db.bulk import stream_values
from riddlesmith.exceptions import ApplicationError, require_models_extra
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.selectors import filter_jobs
from riddlesmith.progress import ProgressCallback, ignore_progress

_MAX_EXAMPLES = 20
_METHOD_VERSION = 2  # A stored audit of another version is recomputed.
_TOKENIZER_FILE = "tokenizer.json"


def get_current_audit(release: Release) -> Audit | None:
    """Return the stored report on how guessable a release's answers are.

    Return None if it is missing, or is for another release revision or audit method version.
    """
    audits = Audit.objects.filter(release=release, revision=release.revision)
    return audits.filter(findings__version=_METHOD_VERSION, test_credits__isnull=False).first()


def get_or_refresh_audit(release: Release) -> Audit | None:
    """Return the up-to-date report on how guessable a release's answers are, or None.

    If only an outdated one is stored, enqueue a job that recomputes it.
    """
    if not (audit := get_current_audit(release)) and Audit.objects.filter(release=release).exists():
        get_or_enqueue_audit_job(release)
    return audit


def get_or_enqueue_audit_job(release: Release) -> Job:
    """Return the latest answer guessability job; enqueue one if it is missing or succeeded.

    Pages call this, so a failed or cancelled job is returned as it is, for the user to retry.
    """
    job = filter_jobs("audit", release=release.pk).first()
    return job if job and job.state != Job.State.DONE else enqueue_audit(release)


def get_or_compute_audit(release: Release, progress: ProgressCallback = ignore_progress) -> Audit:
    """Return the answer guessability report; compute and store it if missing or outdated."""
    if audit := get_current_audit(release):
        return audit
    progress(_("Probing"), 0, release.size)
    cases = _load_cases(release)
    results = run_probes(cases, lambda done: progress(_("Probing"), done, len(cases)))
    credits = _encode_test_credits(release, results)
    progress(_("Grouping questions"), 0, 0)
    duplicates = _find_cross_split_duplicates(cases)
    findings = {
        "version": _METHOD_VERSION,
        "probes": [{k: v for k, v in vars(result).items() if k != "trial"} for result in results],
        "straddling": duplicates | {"reworded": _count_reworded_items(cases)},
        "tokenizer": _find_tokenizer_collisions(cases),
    }
    fields = {"revision": release.revision, "findings": findings, "test_credits": credits}
    try:
        return Audit.objects.update_or_create(release=release, defaults=fields)[0]
    except IntegrityError as error:  # An audit takes no lock, so that it delays nobody.
        raise ApplicationError(_("The draft was discarded.")) from error


def _load_cases(release: Release) -> list[ProbeCase]:
    """Load a release's items, sorted by uid, as inputs for the answer-guessing heuristics."""
    field_names = ("uid", "type", "split", "question", "hint", "choices", "label")
    rows = stream_values(release.items.all(), *field_names)
    cases = [ProbeCase(*row[:5], choices=tuple(row[5]), label=row[6]) for row in rows]  # type: ignore[misc]
    return sorted(cases, key=lambda case: case.id)


def _encode_test_credits(release: Release, results: Sequence[ProbeResult]) -> bytes:
    """Serialize the best guessing heuristics' per-item scores, for scoring a human study's items.

    The result is `Audit.test_credits`, as float32 bytes. Row 0 is for heuristics that read the
    question, and row 1 for those that see only options.
    """
    uids = list(release.items.filter(split=TEST).order_by("id").values_list("uid", flat=True))
    best_trials = {(r.blind, r.type): r.trial for r in sorted(results, key=lambda r: r.accuracy)}
    credits: list[dict[str, float]] = [{}, {}]
    for (is_blind, _type), trial in best_trials.items():
        credits[is_blind].update(zip((c.id for c in trial.cases), trial.credits, strict=True))
    return np.array([[row.get(uid, np.nan) for uid in uids] for row in credits], "<f4").tobytes()


def _find_cross_split_duplicates(cases: Sequence[ProbeCase]) -> dict[str, Any]:
    """Count the pairs of items in different splits with identical or nearly identical questions."""
    cases_by_key: dict[str, dict[str, ProbeCase]] = defaultdict(dict)
    for case in cases:
        cases_by_key[get_loose_key(case.question)].setdefault(case.split, case)
    near_keys = find_near_duplicates(cases_by_key)
    identical: list[list[str]] = []
    similar: list[list[str]] = []
    for key, case_by_split in cases_by_key.items():
        for other_key in (key, *sorted(near_keys.get(key, ()))):
            (identical if key == other_key else similar).extend(
                [first.id, second.id]
                for first in case_by_split.values()
                for second in cases_by_key[other_key].values()
                if first.split != second.split and first.id < second.id
            )
    examples = (identical + similar)[:_MAX_EXAMPLES]
    return {"same": len(identical), "near": len(similar), "examples": examples}


def _count_reworded_items(cases: Sequence[ProbeCase]) -> int:
    """Count the test and validation riddles that have a paraphrase in the training split."""
    # This imports SciPy, which the web process must not load.
    from riddles.text.rewordings import find_rewording_clusters

    clusters = find_rewording_clusters([c.question for c in cases], [[c.answer] for c in cases])
    pairs = [(case.split == TRAIN, cluster) for case, cluster in zip(cases, clusters, strict=True)]
    train_clusters = {cluster for is_train, cluster in pairs if is_train}
    return sum(not is_train and cluster in train_clusters for is_train, cluster in pairs)


def _find_tokenizer_collisions(cases: Sequence[ProbeCase]) -> dict[str, Any] | None:
    """Report the items in which the default model's tokenizer equates answer and distractor.

    Return the model's name, the item count, example ids and the count of answers with an
    unknown token, or None if the tokenizer is unavailable.
    """
    if not (tokenizer := load_tokenizer(DEFAULT_MODEL)):
        return None
    texts = list({text for case in cases for text in case.choices})
    encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
    tokens = {text: tuple(encoding.tokens) for text, encoding in zip(texts, encodings, strict=True)}
    uids = [c.id for c in cases if sum(tokens[text] == tokens[c.answer] for text in c.choices) > 1]
    return {
        "model": DEFAULT_MODEL,
        "unknown_answers": sum("[UNK]" in tokens[case.answer] for case in cases),
        "items": len(uids),
        "examples": uids[:_MAX_EXAMPLES],
    }


def load_tokenizer(model: str) -> Any | None:
    """Load a tokenizer from the hub's local cache, without torch or the network, or return None."""
    try:
        from huggingface_hub import try_to_load_from_cache
        from tokenizers import Tokenizer
    except ImportError:
        return None
    path = try_to_load_from_cache(model, _TOKENIZER_FILE)
    return Tokenizer.from_file(path) if isinstance(path, str) else None


def _download_tokenizer(model: str) -> None:
    """Download the tokenizer file of `model` from the Hugging Face Hub to the local cache.

    Raise ApplicationError if the download fails.
    """
    with require_models_extra():
        import tokenizers  # noqa: F401 (without it, the download would be useless)
        from huggingface_hub import hf_hub_download
    try:
        hf_hub_download(model, _TOKENIZER_FILE, token=False)  # The model is public.
    except Exception as error:  # The hub's errors have no common base class.
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        message = _("Cannot download the tokenizer of %(model)s from the model hub: %(reason)s")
        raise ApplicationError(message % {"model": model, "reason": reason}) from error


def check_tokenizer(release: Release, progress: ProgressCallback, download: bool) -> Audit:
    """Return a release's quality report, adding the check for identically tokenized options.

    A skipped check is added if the tokenizer is now cached. Pass `download=True` only at the
    user's request: nothing else in the report uses the network.
    """
    audit = get_or_compute_audit(release, progress)
    if download and not audit.findings["tokenizer"]:
        progress(_("Downloading the tokenizer"), 0, 0)
        _download_tokenizer(DEFAULT_MODEL)
    if not audit.findings["tokenizer"] and load_tokenizer(DEFAULT_MODEL):
        audit.findings["tokenizer"] = _find_tokenizer_collisions(_load_cases(release))
        Audit.objects.filter(pk=audit.pk, revision=audit.revision).update(findings=audit.findings)
    return audit
