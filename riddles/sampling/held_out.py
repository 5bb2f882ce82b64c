"""Selects and removes held-out items so that the probes score at chance on them."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from riddles.probes.option_features import OPTION_FEATURES
from riddles.probes.runner import HIGHEST, LOWEST, is_suspect
from riddles.probes.surplus import MOMENT_SCALE, SurplusTable
from riddles.splits import TEST

# The best of a few random swaps, rather than of all, keeps the selection close to a random one.
_SWAP_CANDIDATES = 32
_MAX_FAILED_SWAPS = 200
_MAX_SWAPS_PER_GROUP = 20
# The penalties are relaxed step by step while a moment is further from 0 than the tolerance.
_PENALTY_WEIGHTS = (128, 32, 8, 0)
_TOLERANCE_STANDARD_ERRORS = 1.0
# In standard errors above chance. A trial that leaks must return to the first on both held-out
# splits together. The second bounds all others, and each split alone, to prevent new leaks.
_LEAKING_TOLERANCE, _OTHER_TOLERANCE = 1.0, 2.0
_ROUNDING_SLACK = 0.5  # items
# The standard errors depend on the solution, so the linear program is solved again with them.
_SOLVER_PASSES = 3
_TIE_BREAK_WEIGHT = 0.01
_MIN_CAUSE_Z_SCORE = 2.0

type Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class SwapGroup:
    """Riddles that move between splits together."""

    case_ids: Sequence[str]  # of those that have a row in the surplus table
    signature: Hashable  # Only groups with equal signatures are swapped.


class _SwapSearch:
    """A local search that minimizes the squared norm of the selected groups' summed moments."""

    def __init__(
        self, table: SurplusTable, groups: list[SwapGroup], mask: list[bool], fixed_rows: list[int]
    ) -> None:
        group_rows = [table.list_rows(group.case_ids) for group in groups]
        self.moments = np.array([table.moments[rows].sum(0, np.int32) for rows in group_rows])
        self.penalties = np.array([table.penalties[rows].sum() for rows in group_rows])
        ids: dict[Hashable, int] = {}
        self.signatures = np.array([ids.setdefault(group.signature, len(ids)) for group in groups])
        self.selected = np.flatnonzero(mask)
        self.unselected = np.flatnonzero(np.logical_not(mask))
        rows = fixed_rows + [row for index in self.selected.tolist() for row in group_rows[index]]
        self.residual = table.moments[rows].sum(0, float)
        self.standard_error = MOMENT_SCALE * len(rows) ** 0.5

    def try_swap_groups(self, penalty_weight: int, rng: Random) -> bool:
        """Try random swaps of riddle groups into and out of the test or validation split.

        Apply the best one if it lowers the loss, which measures how well the options alone reveal
        the answers, and return whether it did.
        """
        outgoing = rng.choices(range(len(self.selected)), k=_SWAP_CANDIDATES)
        incoming = rng.choices(range(len(self.unselected)), k=_SWAP_CANDIDATES)
        removed, added = self.selected[outgoing], self.unselected[incoming]
        remainders = self.residual - self.moments[removed]
        additions = self.moments[added].astype(float)
        losses = (remainders**2).sum(1)[:, None] + 2 * remainders @ additions.T
        losses += (additions**2).sum(1)
        losses += penalty_weight * (self.penalties[added] - self.penalties[removed, None])
        losses[self.signatures[removed, None] != self.signatures[added]] = np.inf
        row, column = divmod(int(losses.argmin()), _SWAP_CANDIDATES)
        if losses[row, column] >= self.residual @ self.residual:
            return False
        self.residual = remainders[row] + additions[column]
        self.selected[outgoing[row]] = added[column]
        self.unselected[incoming[column]] = removed[row]
        return True

    def minimize_loss(self, rng: Random) -> None:
        """Swap riddles in and out of a split until answer-guessing heuristics are near chance."""
        for weight in _PENALTY_WEIGHTS:
            failure_count = 0
            for _ in range(_MAX_SWAPS_PER_GROUP * len(self.selected) + _MAX_FAILED_SWAPS):
                failure_count = 0 if self.try_swap_groups(weight, rng) else failure_count + 1
                if failure_count == _MAX_FAILED_SWAPS:
                    break
            if np.abs(self.residual).max() <= _TOLERANCE_STANDARD_ERRORS * self.standard_error:
                return


def select_at_chance(
    table: SurplusTable,
    groups: Sequence[SwapGroup],
    initial_indices: Collection[int],
    fixed_case_ids: Sequence[str],
    rng: Random,
) -> set[int]:
    """Choose test or validation riddles on which guessing from the options scores at chance.

    `initial_indices` and the result index `groups`, whose similar riddles enter or leave the
    split together. `fixed_case_ids` stay in the split.
    """
    indices = set(initial_indices)
    swappable = [index for index, group in enumerate(groups) if group.case_ids]
    is_selected = [index in indices for index in swappable]
    if all(is_selected) or not any(is_selected):
        return indices
    fixed_rows = table.list_rows(fixed_case_ids)
    search = _SwapSearch(table, [groups[index] for index in swappable], is_selected, fixed_rows)
    search.minimize_loss(rng)
    return indices.difference(swappable).union(swappable[i] for i in search.selected.tolist())


@dataclass(frozen=True)
class Leak:
    """A feature that reveals the answers of some held-out items."""

    feature: str
    rule: str
    item_count: int  # held-out items before any was removed
    solved_count: float  # the feature's total credit on those items
    removed_case_ids: list[str]


class _HeldOutTrials:
    """The surplus over chance of every blind trial on every held-out item."""

    def __init__(self, table: SurplusTable, split_by_case_id: Mapping[str, str]) -> None:
        self.table = table
        self.rows = np.array(table.list_rows(split_by_case_id))
        self.trials = table.select_trials(self.rows.tolist())
        is_test = np.array([split == TEST for split in split_by_case_id.values()])
        self.scopes = np.stack([np.ones_like(is_test), is_test, ~is_test])
        chances = 1 / self.trials[0].choice_counts
        self.surpluses = np.stack([trial.credits for trial in self.trials]) - chances
        # Under the null hypothesis that every option is equally likely to be the answer.
        selected_counts = np.stack([trial.selected_counts for trial in self.trials])
        self.variances = np.maximum(chances / selected_counts - chances**2, 0)

    def has_leak(self, is_kept: Mask) -> bool:
        """Return whether a heuristic guesses answers well above chance from the options alone.

        Check the validation and test items that `is_kept` selects, both together and by split.
        """
        scope_rows = (self.rows[is_kept & scope].tolist() for scope in self.scopes)
        return any(is_suspect(t) for r in scope_rows if r for t in self.table.select_trials(r))

    def maximize_kept_items(self, is_required: Mask) -> Mask:
        """Return a mask of the most test and validation items to keep, including `is_required`.

        It is the rounded solution of a linear program that keeps guessing from the options
        alone near chance accuracy.
        """
        from scipy.optimize import linprog  # Slow to import, and most releases have no leak.

        constraints = np.concatenate([self.surpluses * scope for scope in self.scopes]).round(9)
        penalties = self.table.penalties[self.rows]
        costs = _TIE_BREAK_WEIGHT * penalties / max(penalties.max(), 1) - 1
        bounds = np.c_[is_required, np.ones(len(costs))]
        weights, is_leaking = np.ones(len(costs)), list(map(is_suspect, self.trials))
        for _ in range(_SOLVER_PASSES):
            errors = np.sqrt((weights * self.scopes) @ self.variances.T)
            limits = _OTHER_TOLERANCE * errors + _ROUNDING_SLACK
            limits[0, is_leaking] = _LEAKING_TOLERANCE * errors[0, is_leaking]
            feasible_limits = np.maximum(limits.ravel(), constraints @ is_required)
            solution = linprog(costs, constraints, feasible_limits.round(6) + 1e-6, bounds=bounds)
            weights = solution.x.round(4).clip(0, 1)
        # Rounding up again in each later release would let the surplus grow.
        return np.asarray(weights == 1 if is_required.any() else weights > 0.5)

    def attribute_leaks(self, is_kept: Mask) -> list[Leak]:
        """Group the items not in `is_kept` by the option feature that reveals their answer.

        Consider only features that rewriting the options can change, such as length.
        """
        z_scores = self.surpluses.sum(1) / np.sqrt(self.variances.sum(1) + 1e-2)
        rewritable = [
            index
            for index, trial in enumerate(self.trials)
            if trial.feature in OPTION_FEATURES and trial.rule in (HIGHEST, LOWEST)
        ]
        min_z_score = min(_MIN_CAUSE_Z_SCORE, z_scores[rewritable].max())
        candidates = [index for index in rewritable if z_scores[index] >= min_z_score]
        causes = (self.surpluses[candidates] * z_scores[candidates, None]).round(9).argmax(0)
        leaks = []
        for cause in np.unique(causes[~is_kept]):
            trial = self.trials[candidates[cause]]
            case_ids = [trial.cases[i].id for i in np.flatnonzero(~is_kept & (causes == cause))]
            solved_count = round(float(trial.credits.sum()), 3)
            leaks.append(Leak(trial.feature, trial.rule, len(trial.cases), solved_count, case_ids))
        return leaks


def find_leaks(
    table: SurplusTable, split_by_case_id: Mapping[str, str], removed_ids: Collection[str] = ()
) -> list[Leak]:
    """Return a `Leak` of test and validation ids to remove per answer-revealing option feature.

    There are none unless guessing by a feature, such as length, is well above chance.
    If removing the previous release's `removed_ids` suffices, no other item is removed.
    """
    if not split_by_case_id:
        return []
    trials = _HeldOutTrials(table, split_by_case_id)
    if not trials.has_leak(np.ones(len(split_by_case_id), bool)):
        return []
    is_required = np.array([case_id not in removed_ids for case_id in split_by_case_id])
    if trials.has_leak(is_required):
        is_required[:] = False
    return trials.attribute_leaks(trials.maximize_kept_items(is_required))
