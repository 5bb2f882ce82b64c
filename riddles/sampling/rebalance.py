"""Swaps options between riddles to remove the blind leaks that hard sampling can introduce."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from random import Random

import numpy as np

from riddles.probes.option_features import Scores, compute_credits, compute_option_features
from riddles.probes.runner import apply_selection_rules
from riddles.sampling.balanced import DistractorAssignment

_TRIGGER_Z_SCORE, _TARGET_Z_SCORE = 3.0, 2.0
_MAX_ROUNDS, _PROPOSALS_PER_ROUND, _MAX_SWAPS_PER_ROUND = 12, 2000, 100
_BATCH_SIZE = 2000

type Pool = Sequence[DistractorAssignment]


def list_swappable_options(assignment: DistractorAssignment) -> list[str]:
    """Return a riddle's sampled distractors, except those reviewed or used in the last build."""
    fixed = (*assignment.checked_options, *assignment.previous_options)
    return [text for text in assignment.options.values() if text not in fixed]


def _compute_surpluses(assignments: Pool) -> Scores:
    """Return accuracy minus chance of guessing from options alone, shaped `(riddle, heuristic)`."""
    blocks = []
    for option_sets in batched((a.choices for a in assignments), _BATCH_SIZE):
        credits = compute_credits(apply_selection_rules(compute_option_features(option_sets)))
        blocks.append(credits.reshape(-1, len(option_sets)).T - 1 / len(option_sets[0]))
    return np.concatenate(blocks)


def _copy_with_swap(assignment: DistractorAssignment, old: str, new: str) -> DistractorAssignment:
    """Return a copy of a riddle's sampled distractors with the text `old` replaced by `new`."""
    risky_options = [text for text in assignment.risky_options if text != old]
    copy = replace(assignment, options=dict(assignment.options), risky_options=risky_options)
    copy.replace_option(old, new)
    return copy


def _propose_swaps(pools: Sequence[Pool], rng: Random) -> Iterator[Pool]:
    """Yield random pairs of riddles from one pool, with copies that have swapped a distractor."""
    for pool in rng.choices(pools, list(map(len, pools)), k=_PROPOSALS_PER_ROUND):
        left, right = rng.sample(pool, 2)
        sent, received = (rng.choice(list_swappable_options(side)) for side in (left, right))
        if left.can_use(received) and right.can_use(sent):
            new_left = _copy_with_swap(left, sent, received)
            yield left, right, new_left, _copy_with_swap(right, received, sent)


def _compute_loss(z_scores: Scores) -> Scores:
    """Return a penalty for how far answer-guessing heuristics deviate from chance accuracy.

    It is the sum of squared excesses of the absolute `z_scores` over `_TARGET_Z_SCORE`.
    """
    return np.asarray((np.maximum(np.abs(z_scores) - _TARGET_Z_SCORE, 0) ** 2).sum(-1).round(9))


def rebalance_options(pools: Sequence[Pool], rng: Random) -> None:
    """Greedily swap distractors within each pool until the options alone reveal no answers.

    All riddles must have the same type and number of options.
    """
    assignments = [assignment for pool in pools for assignment in pool]
    for _ in range(_MAX_ROUNDS if assignments else 0):
        surpluses = _compute_surpluses(assignments)
        errors = np.sqrt(np.maximum((surpluses**2).sum(0), 1))
        z_scores = surpluses.sum(0) / errors
        if np.abs(z_scores).max() < _TRIGGER_Z_SCORE:
            return
        swappable = [list(filter(list_swappable_options, pool)) for pool in pools]
        swappable = [pool for pool in swappable if len(pool) > 1]
        if not swappable or not (swaps := list(_propose_swaps(swappable, rng))):
            return
        left, right, new_left, new_right = map(_compute_surpluses, zip(*swaps, strict=True))
        deltas, swapped_ids = (new_left + new_right - left - right) / errors, set[int]()
        order = np.argsort(_compute_loss(z_scores + deltas), kind="stable")
        for index in order[:_MAX_SWAPS_PER_ROUND].tolist():
            originals, copies = swaps[index][:2], swaps[index][2:]
            is_better = _compute_loss(z_scores + deltas[index]) < _compute_loss(z_scores)
            if is_better and swapped_ids.isdisjoint(map(id, originals)):
                z_scores += deltas[index]
                swapped_ids.update(map(id, originals))
                for original, copy in zip(originals, copies, strict=True):
                    original.options, original.risky_options = copy.options, copy.risky_options
