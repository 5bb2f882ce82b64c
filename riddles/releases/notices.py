"""Translated descriptions of how a release was selected, for commands, pages and exports."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any

from django.utils.translation import gettext as _

from riddles.models import ExclusionReason, Release, RiddleType
from riddles.splits import TEST, VALIDATION

_MAX_LISTED_ANSWERS = 5


def _add_type_label(riddle_type: str, message: str) -> str:
    """Prefix a message with the display name of a riddle type."""
    return _("%(type)s: %(message)s") % {"type": RiddleType(riddle_type).label, "message": message}


def describe_exclusion(reason: ExclusionReason, count: int) -> str:
    """Return how many riddles are excluded for `reason`, and the setting that would lower that."""
    remedies = {
        ExclusionReason.NEEDS_DISTRACTORS: _(
            "These teasers wait for annotation; --include-unwritten gives them sampled options."
        ),
        ExclusionReason.IMPORTED_LATER: _("Create a new release to include these riddles."),
        ExclusionReason.BLIND_LEAK: _(
            "These riddles are queued for rewriting; --resplit selects the held-out items again, "
            "unless their rows state their splits."
        ),
    }
    message = _("%(count)s left out: %(reason)s") % {"count": f"{count:,}", "reason": reason.label}
    return f"{message} {remedies.get(reason, '')}".rstrip()


def list_choice_suggestions(summaries: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """List messages that suggest fewer choices per item for types with too few distractors."""
    message = _("most have options for only %(count)d choices. Try --choices %(count)d.")
    return [
        _add_type_label(riddle_type, message % {"count": summary["suggested_choices"]})
        for riddle_type, summary in sorted(summaries.items())
        if "suggested_choices" in summary
    ]


def describe_exclusions(
    exclusions: Sequence[Mapping[str, str]], summaries: Mapping[str, Mapping[str, Any]]
) -> list[str]:
    """List a message per reason why riddles were omitted from a release, commonest first.

    Append advice to lower `--choices` for each riddle type that mostly has too few options.
    """
    counts = Counter(ExclusionReason(record["reason"]) for record in exclusions)
    return [*starmap(describe_exclusion, counts.most_common()), *list_choice_suggestions(summaries)]


def list_warnings(release: Release) -> list[str]:
    """Return warning messages about a release's splits and options that affect its scores."""
    warnings = []
    if release.resplit:
        warnings.append(
            _(
                "Splits were reassigned, except those that a row states. The training sets of "
                "older releases overlap this test set: do not score a model that was "
                "trained on them."
            )
        )
    for riddle_type in sorted(release.counts.keys() & release.selection.keys()):
        messages = _iter_type_warnings(release, riddle_type)
        warnings += (_add_type_label(riddle_type, message) for message in messages)
    return warnings


def _iter_type_warnings(release: Release, riddle_type: str) -> Iterator[str]:
    """Yield warnings about the quality of one riddle type's items in a release.

    They cover easily eliminated distractors, overly frequent answers, and test or validation
    splits with too few items.
    """
    summary = release.selection[riddle_type]
    if count := summary["unwritten"]:
        yield _(
            "%(count)s items lack written distractors and have sampled ones (origin “local”), "
            "which are easier to rule out."
        ) % {"count": f"{count:,}"}
    if count := summary["padded"]:
        yield _(
            "%(count)s items have sampled options beside too few written ones, and the sampled "
            "ones may be easy to rule out. Write more distractors, or use fewer --choices."
        ) % {"count": f"{count:,}"}
    if answers := summary["capped_answers"]:
        yield _(
            "too many riddles have the answer %(answers)s for distractors to balance it. It is "
            "capped at 1 in %(choices)d held-out items, and stays frequent in training."
        ) % {"answers": "、".join(answers[:_MAX_LISTED_ANSWERS]), "choices": release.choices}
    if count := summary["moved_to_train"]:
        yield _(
            "the held-out splits are %(count)s items short, because their choices alone would "
            "reveal the answers. Rewrite distractors, or add riddles with other answers."
        ) % {"count": f"{count:,}"}
    counts = release.counts[riddle_type]
    held_out_count = counts.get(TEST, 0) + counts.get(VALIDATION, 0)
    if not counts.get(TEST):
        yield _("the test split has no item of this type.")
    elif 2 * held_out_count < summary["inherited"]:
        values = {"count": f"{held_out_count:,}", "total": f"{summary['inherited']:,}"}
        yield _("only %(count)s of the %(total)s inherited held-out items remain.") % values


def describe_selection(release: Release) -> list[str]:
    """Return messages on how a release's validation and test items were chosen, then warnings."""
    if not release.selection:
        return [_("Held-out items were drawn at random, 8:1:1 within each type.")]
    messages = [
        _(
            "A riddle keeps a split that its row states or an earlier release gave it. The others "
            "are split 8:1:1 within each type, together with similar questions and rewordings. "
            "Those that have a rewording, or whose hint class is small, go to training first."
        )
    ]
    for riddle_type in sorted(release.counts):
        sentences = _iter_method_sentences(release.selection[riddle_type])
        messages.append(_add_type_label(riddle_type, " ".join(sentences)))
    return messages + list_warnings(release)


def _iter_method_sentences(summary: Mapping[str, Any]) -> Iterator[str]:
    """Yield sentences that explain how one riddle type's test and validation items were picked.

    They are either random, or picked so that the options alone do not reveal the answers.
    """
    if summary["method"] == "blind_probes":
        yield _(
            "held-out items with written distractors are selected to bring probes and "
            "cross-validated classifiers that see only the choices towards chance. No distractor "
            "is changed, so the training split can still have such shortcuts."
        )
    else:
        yield _("held-out items are drawn at random, where they have no split yet.")
    if (accuracy := summary["best_probe_accuracy"]) is not None:
        message = _("The best such probe scores %(accuracy)s on their written options.")
        yield message % {"accuracy": f"{accuracy:.1%}"}
    if count := summary["inherited"]:
        message = _("%(count)s had their split from their row or from an earlier release or draft.")
        yield message % {"count": f"{count:,}"}
