"""Detection of leaks in written distractors, and advice on rewriting them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from annotation.models import Leak, Rewrite
from riddles.models import Collection, Riddle
from riddles.models.riddles import REQUIRED_DISTRACTOR_COUNT
from riddles.probes import ProbeCase, runner
from riddles.probes.runner import HIGHEST, LOWEST, Trial, is_suspect
from riddlesmith.exceptions import ApplicationError

CHANCE_ACCURACY = 1 / (REQUIRED_DISTRACTOR_COUNT + 1)
_SIMILARITY_ADVICE = (
    gettext_lazy("Write one that resembles the other distractors more than the answer does."),
    gettext_lazy("Write one that has nothing in common with the other options."),
)
# By feature: the advice if the answer has the highest value, and if it has the lowest.
_ADVICE = {
    "length": (
        gettext_lazy("Write one longer than the answer."),
        gettext_lazy("Write one shorter than the answer."),
    ),
    "rarity": (
        gettext_lazy("Write one with rarer characters than the answer."),
        gettext_lazy("Write one with commoner characters than the answer."),
    ),
    "marks": (
        gettext_lazy("Write one with more punctuation than the answer."),
        gettext_lazy("Write one with less punctuation than the answer."),
    ),
    "brackets": (
        gettext_lazy("Write one with brackets or quotation marks, like the answer."),
        gettext_lazy("Write one without brackets or quotation marks."),
    ),
    "letters": (
        gettext_lazy("Write one with digits or Latin letters, like the answer."),
        gettext_lazy("Write one without digits or Latin letters."),
    ),
    "oddness": (
        gettext_lazy("Give the others the answer's length and form."),
        gettext_lazy("Give two distractors a length and form unlike the answer's."),
    ),
    "likeness": _SIMILARITY_ADVICE,
    "shared": _SIMILARITY_ADVICE,
}


def _build_case(riddle: Riddle) -> ProbeCase:
    """Convert a riddle to the input of heuristics that guess the answer from the options alone."""
    texts = (entry["text"] for entry in riddle.usable_distractors[:REQUIRED_DISTRACTOR_COUNT])
    return ProbeCase(str(riddle.pk), riddle.type, "", "", "", (riddle.answer, *texts), 0)


def _load_cases(collection: Collection) -> list[ProbeCase]:
    """Load riddles' options, to test whether the answer can be guessed from them alone.

    Omit riddles that are inactive, lack distractors or are blocked by a reported problem.
    """
    riddles = collection.riddles.filter(state=Riddle.State.ACTIVE, lacking=False, held=False)
    riddles = riddles.only("collection", "type", "answer", "distractors").order_by("id")
    return list(map(_build_case, riddles))


def _run_trial(cases: Sequence[ProbeCase], feature: str, rule: str) -> Trial:
    """Score guessing answers by an option `feature` and `rule`, such as length and highest."""
    trials = runner.run_option_trials(cases)
    return next(trial for trial in trials if (trial.feature, trial.rule) == (feature, rule))


def select_riddles_to_rewrite(trial: Trial) -> list[int]:
    """List the ids of the riddles whose distractors must change to defeat a guessing heuristic.

    Rewriting them lowers the accuracy of `trial` to within a standard error of chance.
    """
    credits, count = trial.credits, len(trial.credits)
    order = np.argsort(-credits, kind="stable")
    surplus = credits.sum() - CHANCE_ACCURACY * count - credits.std() * count**0.5
    rewrite_count = int(np.searchsorted(np.cumsum(credits[order]), surplus)) + 1
    return [int(trial.cases[index].id) for index in order[:rewrite_count]]


def find_leaks(collection: Collection) -> list[dict[str, Any]]:
    """Find option features, such as length, that reveal a collection's answers, worst first.

    Test the written distractors, not those that a release samples. Keep the worst feature per
    riddle type and guessing heuristic.
    """
    trials = (
        trial
        for cases in runner.group_by_type(_load_cases(collection))
        for trial in runner.run_option_trials(cases)
        if trial.rule in (HIGHEST, LOWEST) and is_suspect(trial)
    )
    ascending = sorted(trials, key=lambda trial: trial.accuracy)
    worst = {(trial.type, trial.probe): trial for trial in ascending}
    return [
        {name: getattr(trial, name) for name in ("type", "probe", "feature", "rule", "accuracy")}
        | {"rewrite_count": len(select_riddles_to_rewrite(trial))}
        for trial in sorted(worst.values(), key=lambda trial: -trial.accuracy)
    ]


def plan_rewrites(
    collection: Collection, riddle_type: str, feature: str, rule: str
) -> tuple[dict[str, Any], list[int]]:
    """Return a guessing heuristic's metrics, and the ids of the riddles to rewrite to defeat it.

    It picks the option whose `feature`, such as length, is highest or lowest by `rule`. The
    metrics are in `Release.selection`'s format.
    """
    cases = [case for case in _load_cases(collection) if case.type == riddle_type]
    is_valid = cases and feature in _ADVICE and rule in (HIGHEST, LOWEST)
    if not is_valid or not is_suspect(trial := _run_trial(cases, feature, rule)):
        raise ApplicationError(_("The written distractors do not have this leak."))
    metrics = {"cue": feature, "way": rule, "items": len(cases), "solved": trial.credits.sum()}
    return metrics, select_riddles_to_rewrite(trial)


def get_latest_rewrite(riddle: Riddle) -> Rewrite | None:
    """Return the riddle's pending task to rewrite guessable distractors, or else its last one.

    Return None if it has no such task, or lacks distractors.
    """
    rewrites = [] if riddle.lacking else riddle.rewrites.select_related("leak")
    return max(rewrites, key=lambda rewrite: (rewrite.reduction is None, rewrite.pk), default=None)


def get_rewrite_advice(leak: Leak) -> str:
    """Return advice on writing distractors so that `leak`'s feature does not reveal the answer."""
    return str(_ADVICE[leak.cue][leak.way == LOWEST])


def format_rewrite_instruction(leak: Leak) -> str:
    """Return advice on rewriting distractors that reveal the answer by a feature such as length.

    Append the initial, current and chance accuracy of guessing by that feature.
    """
    initial, current = (f"{accuracy:.1%}" for accuracy in leak.accuracies)
    values = {"first": initial, "now": current, "chance": f"{CHANCE_ACCURACY:.0%}"}
    template = _("This shortcut solved %(first)s at first, and %(now)s now; chance is %(chance)s.")
    return f"{get_rewrite_advice(leak)} {template % values}"


def compute_leak_reduction(leak: Leak, riddle: Riddle, texts: Sequence[str]) -> float:
    """Return the drop in accuracy of guessing by `leak`'s feature, with `texts` as distractors."""
    before = _build_case(riddle)
    after = replace(before, choices=(riddle.answer, *texts))
    credits = _run_trial([before, after], leak.cue, leak.way).credits
    return float(credits[0] - credits[1])
