"""Reassigns balanced distractors so that they match a question about as well as its answer does.

Options only move between riddles, so the balance is preserved. Each round takes one option from
every riddle and solves a linear assignment problem. Its costs include a Lagrange multiplier for
each probe, which is then adjusted by how far that probe is from chance.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import batched, product
from math import ceil
from random import Random

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from riddles.probes import ProbeCase, runner
from riddles.probes.option_features import (
    Indices,
    Scores,
    compute_credits,
    compute_similarity_features,
)
from riddles.probes.runner import apply_selection_rules, run_option_trials
from riddles.sampling import overlap
from riddles.sampling.balanced import DistractorAssignment
from riddles.sampling.overlap import ComponentAssociations, Matrix
from riddles.sampling.rebalance import list_swappable_options, rebalance_options
from riddles.text.normalization import get_answer_key

_MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE = 10, 1700  # riddles; the time is quadratic in the block size
_MAX_ASSIGNMENT_SIZE = 850
_PASS_COUNT = 2
_LEAK_P_VALUE = runner.FALSE_POSITIVE_RATE / 50  # An audit corrects for more than 50 trials.
_DERIVABLE_COST, _RISKY_COST, _PLAUSIBILITY_WEIGHT, _MISMATCH_WEIGHT = 1e4, 1.5, 0.35, 0.1
_OVERLAP_STEP, _SIMILARITY_STEP, _MAX_MULTIPLIER, _HIGHEST_RULE_BIAS = 0.7, 2.0, 12.0, 0.03
_RULES_PER_CODE, _UNIT_COUNTS = 6, range(3, 7)


@dataclass(frozen=True)
class HardSamplingInput:
    question: str
    assignment: DistractorAssignment
    written_options: Sequence[str] = ()


type Pools = Sequence[Sequence[HardSamplingInput]]


@dataclass
class _DualState:
    """The state that carries over between blocks, with shape `(selection rule, feature)`."""

    multipliers: Scores
    accumulated_surplus: Scores


def assign_hard_distractors(
    pools: Pools, by_components: bool, rng: Random, progress: Callable[[int], None]
) -> None:
    """Swap distractors within each pool so that they overlap the question as its answer does.

    Overlap is in characters or, if `by_components`, their parts (日 in 明). Revert if the options
    alone would reveal the answers. `progress` receives each finished batch's riddle count.
    """
    assignments = [riddle.assignment for pool in pools for riddle in pool]
    original_options = [tuple(assignment.options.values()) for assignment in assignments]
    _solve_blocks(pools, by_components, rng, progress)
    fully_sampled = [
        [r.assignment for r in pool if r.assignment.options and not r.written_options]
        for pool in pools
    ]
    rebalance_options(fully_sampled, rng)
    # A leak can remain if there are too few distinct answers to swap.
    cases = [ProbeCase("", "", "", "", "", a.choices, 0) for pool in fully_sampled for a in pool]
    if cases and any(trial.p_value < _LEAK_P_VALUE for trial in run_option_trials(cases)):
        for assignment, texts in zip(assignments, original_options, strict=True):
            assignment.options = {get_answer_key(text): text for text in texts}
            assignment.risky_options = []


def _solve_blocks(
    pools: Pools, by_components: bool, rng: Random, progress: Callable[[int], None]
) -> None:
    """Swap distractors in random batches of each pool so that question overlap reveals nothing."""
    riddles = [riddle for pool in pools for riddle in pool]
    associations, state, start = None, None, 0
    if by_components and any(list_swappable_options(riddle.assignment) for riddle in riddles):
        questions, answers = [r.question for r in riddles], [r.assignment.answer for r in riddles]
        associations = ComponentAssociations(questions, answers)
    for pool in pools:
        order = rng.sample(range(start, start + len(pool)), len(pool))
        order = [row for row in order if riddles[row].assignment.options]
        block_count = ceil(len(order) / _MAX_BLOCK_SIZE)
        for rows in (order[offset::block_count] for offset in range(block_count)):
            can_swap = any(list_swappable_options(riddles[row].assignment) for row in rows)
            if can_swap and len(rows) >= _MIN_BLOCK_SIZE:
                state = _Block(riddles, rows, associations).solve_assignments(state, rng)
            progress(len(rows))
        start += len(pool)


class _Block:
    """The assignment problem of riddles that exchange options. Texts are indices into `texts`."""

    def __init__(
        self,
        riddles: list[HardSamplingInput],
        rows: list[int],
        associations: ComponentAssociations | None,
    ) -> None:
        riddles = [riddles[row] for row in rows]
        self.assignments = [riddle.assignment for riddle in riddles]
        questions, answers = [r.question for r in riddles], [a.answer for a in self.assignments]
        options = [[*r.assignment.options.values(), *r.written_options] for r in riddles]
        self.texts = sorted(set(answers).union(*options))
        text_ids, width = {text: i for i, text in enumerate(self.texts)}, max(map(len, options))
        self.answers = np.array([text_ids[answer] for answer in answers])
        self.options = np.array([[text_ids[t] for t in (row * width)[:width]] for row in options])
        key_ids = {key: i for i, key in enumerate(dict.fromkeys(map(get_answer_key, self.texts)))}
        self.keys = np.array([key_ids[get_answer_key(text)] for text in self.texts], np.int16)
        self.is_swappable = np.zeros(self.options.shape, bool)
        is_avoided = np.zeros((len(riddles), len(key_ids)), bool)
        for row, (assignment, texts) in enumerate(zip(self.assignments, options, strict=True)):
            swappable = list_swappable_options(assignment)
            self.is_swappable[row, : len(texts)] = [text in swappable for text in texts]
            is_avoided[row, [key_ids[k] for k in assignment.avoided_keys if k in key_ids]] = True
        self.is_avoided = is_avoided[:, self.keys]

        # A rule's credit depends only on whether a text scores below (0), as (1) or above (2) the
        # answer. These comparisons have shape (overlap rule, riddle, text).
        comparisons = []
        self.costs = np.zeros((len(riddles), len(self.texts)), np.float32)
        rule_scores = overlap.iter_overlap_scores(questions, self.texts, associations is not None)
        for index, scores in enumerate(rule_scores):
            target = self._get_answer_scores(scores)
            comparisons.append((scores >= target) * np.uint8(1) + (scores > target))
            if index % 3 == 1:
                weight = _MISMATCH_WEIGHT / max(float(target.std()), 1e-3)
                self.costs += np.abs(scores - target) * weight
        self.comparisons = np.array(comparisons)
        self.codes = list(map(_encode_ternary, batched(comparisons, _RULES_PER_CODE)))
        del comparisons, scores
        self.shared_counts = overlap.count_shared_units(self.texts)
        self.clipped_counts = np.minimum(self.shared_counts, 2)
        self.is_risky = np.zeros(self.costs.shape, bool)
        if associations:
            scores = associations.score_plausibility(rows, self.texts)
            gains = np.minimum(scores - self._get_answer_scores(scores), 1)
            self.costs -= _PLAUSIBILITY_WEIGHT * gains
            is_derivable = overlap.find_derivable_options(questions, answers, self.texts)
            is_plausible = overlap.find_plausible_options(scores, self.shared_counts[self.answers])
            self.is_risky = is_derivable | is_plausible
            risk_costs = np.float32(_RISKY_COST) * self.is_risky
            self.costs += np.float32(_DERIVABLE_COST) * is_derivable + risk_costs

    def _get_answer_scores(self, scores: Matrix) -> Matrix:
        """Select each riddle's answer from the riddle-by-text matrix `scores`, as one column."""
        return np.take_along_axis(scores, self.answers[:, None], 1)

    def _compute_overlap_costs(
        self, rows: Indices, fixed: Indices, candidates: Indices, multipliers: Scores
    ) -> Matrix:
        """Return a riddle-by-candidate matrix of penalties for using a distractor.

        A penalty measures how well text shared with the question would reveal the answer.
        """
        comparisons = self.comparisons[:, rows[:, None], fixed]
        ones = np.ones((*comparisons.shape[:2], 1), np.uint8)
        sets = np.stack([np.concatenate([ones, comparisons, ones * n], -1) for n in range(3)], 2)
        credits = compute_credits(apply_selection_rules(sets))
        rule_costs = (credits * multipliers[..., None, None]).sum(0).astype(np.float32)
        total = np.zeros((len(rows), len(candidates)), np.float32)
        for codes, group in zip(self.codes, batched(rule_costs, _RULES_PER_CODE), strict=True):
            table = np.zeros((len(rows), 1), np.float32)
            for costs in group:
                table = (table[:, :, None] + costs[:, None]).reshape(len(rows), -1)
            total += _lookup_codes(table, codes.take(rows, 0).take(candidates, 1))
        return total

    def _compute_similarity_costs(
        self, rows: Indices, fixed: Indices, candidates: Indices, multipliers: Scores
    ) -> Matrix:
        """Return a riddle-by-candidate matrix of penalties for adding a distractor.

        Options that match one question tend to resemble its answer, so a penalty measures how
        well picking the option most, or least, similar to the others finds the answer.
        """
        choices = np.c_[self.answers[rows], fixed][:, :4]
        unit_counts = self.shared_counts.diagonal()
        is_other = 1 - np.eye(choices.shape[1], dtype=np.float32)
        shared = self.clipped_counts[choices[:, :, None], choices[:, None, :]] * is_other
        sizes = unit_counts[choices].astype(np.float32)
        jaccard = shared / np.maximum(sizes[:, :, None] + sizes[:, None] - shared, 1)
        # A candidate's cost depends only on its unit count and on what it shares with each choice.
        profiles = np.array(list(product(_UNIT_COUNTS, *[range(3)] * len(is_other))), np.float32).T
        new_size, new_shared, sizes = profiles[0], profiles[1:, None, :], sizes.T[:, :, None]
        new_jaccard = new_shared / np.maximum(sizes + new_size - new_shared, 1)
        features = (jaccard, new_jaccard), (shared, np.broadcast_to(new_shared, new_jaccard.shape))
        table = np.zeros((len(rows), len(new_size)), np.float32)
        for weights, (old, new) in zip(multipliers.T, features, strict=True):
            option_scores = [*(old.sum(2).T[:, :, None] + new), new.sum(0)]
            table += _compute_weighted_credits(option_scores, weights)
        columns = self.clipped_counts.take(candidates, 1)
        size_ids = unit_counts[candidates].clip(_UNIT_COUNTS[0], _UNIT_COUNTS[-1]) - _UNIT_COUNTS[0]
        return _lookup_codes(table, _encode_ternary([size_ids, *(columns[c] for c in choices.T)]))

    def _compute_surplus(self, rows: Indices) -> Scores:
        """Return how far above chance simple heuristics guess the answers of riddles at `rows`.

        Result rows are rules: pick the highest, lowest, not highest or not lowest score.
        Columns are the question-overlap scores, then two scores of similarity between options.
        """
        sets = np.c_[self.answers, self.options][rows]
        intersections = self.shared_counts[sets[:, :, None], sets[:, None, :]]
        similarities = compute_similarity_features(intersections).round(9)
        by_overlap, by_similarity = (
            compute_credits(apply_selection_rules(scores)).mean(-1)
            for scores in (self.comparisons[:, rows[:, None], sets], similarities)
        )
        by_overlap[0] += _HIGHEST_RULE_BIAS
        surplus: Scores = np.c_[by_overlap, by_similarity] - 1 / sets.shape[1]
        surplus[2:, :-2] = 0  # The "not" selection rules constrain only the similarity features.
        return surplus

    def _reassign_column(self, rows: Indices, column: int, multipliers: Scores) -> None:
        """Permute the distractors at `column` among the riddles at `rows` to make them harder.

        `multipliers` weight the assignment costs of options that would reveal the answer by
        their overlap with the question or their similarity to each other.
        """
        candidates, fixed = self.options[rows, column], np.delete(self.options[rows], column, 1)
        costs = self.costs.take(rows, 0).take(candidates, 1)
        costs += self._compute_overlap_costs(rows, fixed, candidates, multipliers[:, :-2])
        costs += self._compute_similarity_costs(rows, fixed, candidates, multipliers[:, -2:])
        is_forbidden = self.is_avoided.take(rows, 0).take(candidates, 1)
        for keys in self.keys[fixed].T:
            is_forbidden |= keys[:, None] == self.keys[candidates]
        np.fill_diagonal(is_forbidden, False)
        costs[is_forbidden] = np.inf
        self.options[rows, column] = candidates[linear_sum_assignment((costs * 64).round())[1]]

    def solve_assignments(self, state: _DualState | None, rng: Random) -> _DualState:
        """Swap distractors in place so that guessing by question overlap does not beat chance.

        Return the Lagrange multipliers for the next batch.
        """
        steps = np.r_[[_OVERLAP_STEP] * len(self.comparisons), [_SIMILARITY_STEP] * 2]
        state = state or _DualState(*np.zeros((2, len(runner.SELECTION_RULES), len(steps))))
        row_count, width = self.options.shape
        round_count = width * _PASS_COUNT * (1 if state.multipliers.any() else 3)
        for round_index in range(round_count):
            rows = np.flatnonzero(self.is_swappable[:, column := round_index % width]).tolist()
            rng.shuffle(rows)
            for offset in range(count := ceil(len(rows) / _MAX_ASSIGNMENT_SIZE)):
                batch = np.array(rows[offset::count])
                self._reassign_column(batch, column, state.multipliers)
                # Until each column has been reassigned, the surplus reflects the initial sample.
                if round_index >= min(width, round_count - 3):
                    surplus = self._compute_surplus(batch) + state.accumulated_surplus
                    updated = state.multipliers + steps * surplus
                    state.multipliers = updated.clip(-_MAX_MULTIPLIER, _MAX_MULTIPLIER).round(4)
        surplus = self._compute_surplus(np.arange(row_count))
        state.accumulated_surplus += 0.8 * surplus * row_count / _MAX_BLOCK_SIZE
        for row, assignment in enumerate(self.assignments):
            ids = self.options[row, : len(assignment.options)]
            assignment.risky_options = [self.texts[i] for i in ids if self.is_risky[row, i]]
            assignment.options = {get_answer_key(self.texts[i]): self.texts[i] for i in ids}
        return state


def _compute_weighted_credits(scores: Sequence[Matrix], weights: Scores) -> Matrix:
    """Return the weighted sum of four guessing rules' probabilities of picking the answer.

    The rules pick the highest- or lowest-scoring option, or a random one other than it.
    `weights` has one value per rule; `scores` has one array per option, answer first.
    """
    total = np.zeros(scores[0].shape, np.float32)
    rule_weights = weights.astype(np.float32).reshape(2, 2).T
    for extreme, (select, exclude) in zip((np.maximum, np.minimum), rule_weights, strict=True):
        limit = reduce(extreme, scores)
        is_extreme = [np.abs(option_scores - limit) < 1e-5 for option_scores in scores]
        counts = np.sum(is_extreme, 0, np.float32)
        total += is_extreme[0] * (select + (counts == len(scores)) * exclude) / counts
        total += ~is_extreme[0] * exclude / np.maximum(len(scores) - counts, 1)
    return total


def _encode_ternary(digits: Iterable[NDArray[np.uint8]]) -> NDArray[np.uint16]:
    """Combine arrays of base-3 digits, most significant first, into one array of integers."""
    return reduce(lambda code, digit: code * np.uint16(3) + digit, digits, np.zeros(1, np.uint16))


def _lookup_codes(table: Matrix, codes: NDArray[np.uint16]) -> Matrix:
    """Index each row of `table` by the same row of `codes`, like `np.take_along_axis`."""
    row_offsets = np.arange(0, table.size, table.shape[1], dtype=np.int32)[:, None]
    return np.asarray(table.take(codes + row_offsets))
