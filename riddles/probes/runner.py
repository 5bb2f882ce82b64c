"""Runs every probe on each riddle type, and tests which ones are significantly above chance."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riddles.probes import ProbeCase
from riddles.probes.classifier import BATCH_SIZE, OptionClassifier
from riddles.probes.option_features import (
    OPTION_FEATURES,
    Scores,
    compute_credits,
    compute_option_features,
    find_extremes,
)
from riddles.probes.question_features import QUESTION_FEATURES, QuestionFeatureExtractor
from riddles.splits import TRAIN

FALSE_POSITIVE_RATE = 0.001  # for all trials of a release together
LEARNED_FEATURES = {"frequency": "frequency", "classifier": "classifier"}
SELECTION_RULES = ("highest", "lowest", "not highest", "not lowest")
HIGHEST, LOWEST, NOT_HIGHEST, NOT_LOWEST = SELECTION_RULES
_EXAMPLE_COUNT = 3
_MIN_LARGE_SAMPLE = 50
_SUSPECT_P_VALUE, _SMALL_SAMPLE_SUSPECT_P_VALUE = 0.002, 0.00002

type Cases = Sequence[ProbeCase]


@dataclass(frozen=True)
class Trial:
    """The outcome of one feature and selection rule on one type, with an array entry per case."""

    probe: str
    feature: str
    rule: str
    type: str
    cases: Cases
    credits: Scores
    selected_counts: NDArray[np.uint8]  # the number of tied options that the rule selects
    choice_counts: NDArray[np.intp]

    @property
    def accuracy(self) -> float:
        """The answer-guessing heuristic's mean accuracy, with fractional credit for ties."""
        return float(self.credits.mean())

    @property
    def chance(self) -> float:
        """The expected accuracy of uniformly random guessing on the evaluated items."""
        return float((1 / self.choice_counts).mean())

    @cached_property
    def p_value(self) -> float:
        """An upper bound on the probability that random guessing matches this heuristic's accuracy.

        It is the Chernoff bound, or 1 if the accuracy is not above chance.
        """
        if self.accuracy <= self.chance + 1e-12:
            return 1.0
        keys = self.selected_counts.astype(np.intp) * 100 + self.choice_counts
        keys, case_counts = np.unique(keys, return_counts=True)
        selected, choices = np.divmod(keys, 100)
        tilts = np.geomspace(0.01, 200, 120)[:, None]
        cumulants = np.log1p(selected / choices * np.expm1(tilts / selected)) @ case_counts
        return min(1.0, math.exp(float((cumulants - tilts[:, 0] * self.credits.sum()).min())))


@dataclass(frozen=True)
class ProbeResult:
    """The best trial of a probe on one type. The field names are the audit's JSON keys."""

    name: str
    type: str
    accuracy: float
    chance: float
    blind: bool
    leak: bool
    interval: tuple[float, float]
    items: int
    p: float  # corrected for the number of trials
    cue: str  # the feature
    way: str  # the selection rule
    examples: list[str]
    splits: str  # "held_out", or "train" for a type that has no held-out item
    train_accuracy: float | None  # of the best trial there; None for a probe trained there
    trial: Trial = field(repr=False, compare=False)  # for per-item credits; not in the JSON


def apply_selection_rules(scores: NDArray[Any]) -> NDArray[np.bool_]:
    """Stack masks of the options with the highest, lowest, not highest and not lowest `scores`."""
    is_extreme = find_extremes(scores)
    return np.concatenate([is_extreme, ~is_extreme | is_extreme.all(-1, keepdims=True)])


def build_trials(
    probe_by_feature: Mapping[str, str], batches: Iterable[tuple[Cases, Scores]]
) -> Iterator[Trial]:
    """Yield the per-item results of guessing answers by each feature, such as option length.

    There is one trial per feature and rule (highest, lowest, not highest, not lowest). The
    scores in `batches` have shape `(feature, item, option)`.
    """
    cases, credit_blocks, count_blocks = list[ProbeCase](), [], []
    for batch, scores in batches:
        cases += batch
        is_selected = apply_selection_rules(scores)
        credit_blocks.append(compute_credits(is_selected, np.array([c.label for c in batch])))
        count_blocks.append(is_selected.sum(-1, np.uint8))
    credits, counts = np.concatenate(credit_blocks, -1), np.concatenate(count_blocks, -1)
    choice_counts = np.array([len(case.choices) for case in cases])
    for column, (feature, probe) in enumerate(probe_by_feature.items()):
        for row, rule in enumerate(SELECTION_RULES):
            outcomes = credits[row, column], counts[row, column], choice_counts
            yield Trial(probe, feature, rule, cases[0].type, cases, *outcomes)


def group_by_choice_count(cases: Cases) -> list[list[ProbeCase]]:
    """Group multiple-choice items by their number of choices."""
    groups = defaultdict(list)
    for case in cases:
        groups[len(case.choices)].append(case)
    return list(groups.values())


def group_by_type(cases: Cases) -> list[list[ProbeCase]]:
    """Group multiple-choice items by riddle type, in the order of the type names."""
    return [[c for c in cases if c.type == name] for name in sorted({c.type for c in cases})]


def _run_trials(
    probe_by_feature: Mapping[str, str], cases: Cases, score: Callable[[Cases], Scores]
) -> Iterator[Trial]:
    """Yield how well each option feature, computed in batches by `score`, predicts the answer."""
    batches = (b for group in group_by_choice_count(cases) for b in batched(group, BATCH_SIZE))
    return build_trials(probe_by_feature, ((batch, score(batch)) for batch in batches))


def run_option_trials(cases: Cases) -> list[Trial]:
    """List the results of guessing one riddle type's answers by single features, such as length."""

    def score_options(batch: Cases) -> Scores:
        """Compute the surface features of the options of each case in `batch`."""
        return compute_option_features([case.choices for case in batch])

    return list(_run_trials(OPTION_FEATURES, cases, score_options))


def _run_untrained_probes(cases: Cases, extractor: QuestionFeatureExtractor) -> list[Trial]:
    """Evaluate guessing answers by surface features, position and overlap with the question."""
    max_width = max(len(case.choices) for case in cases)

    def score_positions(batch: Cases) -> Scores:
        """Return one-hot scores for each option position, shaped `(position, case, option)`."""
        return np.repeat(np.eye(max_width, len(batch[0].choices))[:, None], len(batch), 1)

    positions = {f"position {index + 1}": "position" for index in range(max_width)}
    return [
        *run_option_trials(cases),
        *(t for t in _run_trials(positions, cases, score_positions) if t.rule in (HIGHEST, LOWEST)),
        *_run_trials(QUESTION_FEATURES, cases, extractor.compute_scores),
    ]


def is_suspect(trial: Trial) -> bool:
    """Return whether a guessing heuristic's accuracy in `trial` is significantly above chance.

    The p-value threshold depends on the item count, and flags more than the release's own test
    for guessable answers does.
    """
    is_large = len(trial.cases) >= _MIN_LARGE_SAMPLE
    return trial.p_value < (_SUSPECT_P_VALUE if is_large else _SMALL_SAMPLE_SUSPECT_P_VALUE)


def _summarize_probe(trials: list[Trial], total: int, train_accuracy: float | None) -> ProbeResult:
    """Summarize a guessing heuristic's best accuracy, and whether it beats chance.

    Each of `trials` is one variant, such as picking the longest or the shortest option. The
    result is Bonferroni-corrected for `total` tests.
    """
    significant = [trial for trial in trials if trial.p_value * total < FALSE_POSITIVE_RATE]
    best = max(significant or trials, key=lambda trial: trial.accuracy)
    count, z = len(best.cases), NormalDist().inv_cdf(1 - FALSE_POSITIVE_RATE / 2 / total)
    # A Wilson interval with the sample variance, which the fractional credits of ties reduce.
    center = (best.credits.sum() + z**2 / 2) / (count + z**2)
    margin = z * math.sqrt(count * float(best.credits.var()) + z**2 / 4) / (count + z**2)
    example_rows = np.argsort(-best.credits, kind="stable")[:_EXAMPLE_COUNT] if significant else ()
    return ProbeResult(
        name=best.probe,
        type=best.type,
        accuracy=best.accuracy,
        chance=best.chance,
        blind=best.feature not in QUESTION_FEATURES,
        leak=bool(significant),
        interval=(max(float(center - margin), 0.0), min(float(center + margin), 1.0)),
        items=count,
        p=min(1.0, best.p_value * total),
        cue=best.feature,
        way=best.rule,
        examples=[best.cases[row].id for row in example_rows],
        splits=TRAIN if best.cases[0].split == TRAIN else "held_out",
        train_accuracy=train_accuracy,
        trial=best,
    )


def run_probes(
    cases: Cases, progress: Callable[[int], None] = lambda case_count: None
) -> list[ProbeResult]:
    """Test whether heuristics can guess validation and test answers without solving the riddles.

    Each is compared with chance per riddle type. `progress` receives the finished item count.
    """
    trials: list[Trial] = []
    train_accuracies: dict[tuple[str, str], float] = {}
    finished_count = 0
    for type_cases in group_by_type(cases):
        extractor = QuestionFeatureExtractor(type_cases)
        train = [case for case in type_cases if case.split == TRAIN]
        held_out = [case for case in type_cases if case.split != TRAIN]
        train_trials = _run_untrained_probes(train, extractor) if train else []
        for trial in sorted(train_trials, key=lambda trial: trial.accuracy):
            train_accuracies[trial.type, trial.probe] = trial.accuracy
        trials += _run_untrained_probes(held_out, extractor) if held_out else train_trials
        del train_trials
        if train and held_out:
            classifier = OptionClassifier(train)
            trials += _run_trials(LEARNED_FEATURES, held_out, classifier.predict_scores)
        progress(finished_count := finished_count + len(type_cases))
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.type, trial.probe].append(trial)
    return [_summarize_probe(groups[key], len(trials), train_accuracies.get(key)) for key in groups]
