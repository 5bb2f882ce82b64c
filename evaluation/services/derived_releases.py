"""Unlisted releases that resplit a frozen release's items for an experiment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from random import Random

from django.utils import timezone

from riddles.models import Item, Release, Riddle
from riddles.models.riddles import ORIGIN_ANSWER, ORIGIN_LOCAL, Distractor
from riddles.probes import ProbeCase
from riddles.probes.surplus import SurplusTable
from riddles.releases.export import hash_items
from riddles.releases.groups import group_riddles
from riddles.releases.items import build_items
from riddles.releases.options import avoid_conflicting_answers, plan_options
from riddles.releases.services import count_items
from riddles.sampling.held_out import SwapGroup, select_at_chance
from riddles.sampling.pools import select_pools
from riddles.selectors.similarity import QuestionIndex
from riddles.splits import TEST, TRAIN, VALIDATION, allocate_evenly
from riddles.text.answers import parse_answer
from riddles.text.normalization import compute_digest, get_answer_key
from riddlesmith.db.bulk import insert_instances, stream_instances
from riddlesmith.progress import ProgressCallback

Group = list[Riddle]  # similar questions and rewordings, which must share a split
Splits = dict[str, list[Riddle]]


def _build_riddle(item: Item) -> Riddle:
    """Build an unsaved riddle from the text of a release item, unaffected by later edits."""
    is_as_given = item.pool == Item.AS_GIVEN
    distractors = [
        Distractor(text=parse_answer(text).text if is_as_given else text, origin=origin)
        for text, origin in item.options
        if origin not in (ORIGIN_ANSWER, ORIGIN_LOCAL)
    ]
    distractor_keys = {get_answer_key(distractor["text"]) for distractor in distractors}
    given = {"choices": item.choices, "label": item.label, "origins": item.origins}
    names = ("uid", "type", "question", "hint", "answer", "accepted", "explanation", "machine_made")
    return Riddle(
        pk=item.riddle_id,
        distractors=distractors,
        rejected=[key for key in item.avoid if key not in distractor_keys],
        given=given if is_as_given else {},
        **{name: getattr(item, name) for name in names},
    )


class ReleaseDeriver:
    """A builder of derived releases, which stay in memory until `save_releases`."""

    def __init__(self, parent: Release, progress: ProgressCallback) -> None:
        self._parent, self._progress = parent, progress
        self._unsaved: list[tuple[Release, list[Item]]] = []
        self._case_by_uid: dict[str, ProbeCase | None] = {}
        items = stream_instances(parent.items.all())
        riddles = sorted(map(_build_riddle, items), key=lambda riddle: riddle.uid)
        self._index = QuestionIndex(riddles)
        groups: dict[str, Group] = defaultdict(list)
        for riddle, (key, _) in zip(riddles, group_riddles(riddles, self._index), strict=True):
            groups[key].append(riddle)
        keys = sorted(groups, key=lambda key: compute_digest("derived", parent.seed, key))
        self._groups = [groups[key] for key in keys]

    def split_by_type(
        self, target: str, sources: Sequence[str], train_size: int, test_size: int
    ) -> Splits:
        """Sample riddles by split name: type `target` to test, types `sources` to train.

        Of the `sources` riddles, 10% go to validation.
        """
        test = self._sample_groups(self._groups, [target], test_size)
        unused = _exclude_groups(self._groups, test)
        spare = [[riddle for riddle in group if riddle.type == target] for group in unused]
        test, _ = self._swap_to_chance(test, list(filter(None, spare)))
        train = self._sample_groups(_exclude_groups(self._groups, test), sources, train_size)
        return self._split_groups(train, {VALIDATION: 0.1}) | {TEST: list(chain(*test))}

    def split_by_ratio(self, types: Sequence[str], size: int) -> Splits:
        """Sample `size` riddles and split them into 72% training, 8% validation and 20% test."""
        groups = self._sample_groups(self._groups, types, size)
        return self._split_groups(groups, {TEST: 0.2, VALIDATION: 0.08})

    def _sample_groups(
        self, groups: Sequence[Group], types: Sequence[str], size: int
    ) -> list[Group]:
        """Sample groups of similar riddles, up to `size` riddles spread evenly over `types`."""
        counts = {name: sum(r.type == name for r in chain(*groups)) for name in types}
        quotas, sampled = allocate_evenly(counts, size), []
        for group in groups:
            selected = []
            for riddle in group:
                if quotas.get(riddle.type, 0) > 0:
                    quotas[riddle.type] -= 1
                    selected.append(riddle)
            if selected:
                sampled.append(selected)
        # Shuffle, because a frequent type fills its quota first and would dominate the start.
        seed = self._parent.seed
        return sorted(sampled, key=lambda group: compute_digest("carved", seed, group[0].uid))

    def _split_groups(self, groups: Sequence[Group], fractions: Mapping[str, float]) -> Splits:
        """Split `groups` of similar riddles intact by `fractions`; training gets the rest."""
        total, splits = sum(map(len, groups)), {}
        for split, fraction in fractions.items():
            quota, held_out, remaining = round(fraction * total), [], []
            for group in groups:
                if len(group) <= quota:
                    held_out.append(group)
                    quota -= len(group)
                else:
                    remaining.append(group)
            held_out, groups = self._swap_to_chance(held_out, remaining)
            splits[split] = list(chain(*held_out))
        return splits | {TRAIN: list(chain(*groups))}

    def _get_probe_cases(self, riddles: Sequence[Riddle]) -> dict[str, ProbeCase]:
        """Map riddle uids to cached items for testing whether answers can be guessed.

        Items keep their existing distractors. Riddles that have no such item are omitted.
        """
        unplanned = [riddle for riddle in riddles if riddle.uid not in self._case_by_uid]
        for plan in plan_options(self._parent, unplanned, self._index, self._progress):
            self._case_by_uid[plan.riddle.uid] = plan.build_probe_case()
        return {riddle.uid: case for riddle in riddles if (case := self._case_by_uid[riddle.uid])}

    def _swap_to_chance(
        self, held_out: Sequence[Group], spare: Sequence[Group]
    ) -> tuple[list[Group], list[Group]]:
        """Swap groups of similar riddles between the split `held_out` and the rest, `spare`.

        The goal is that heuristics that ignore the question score at chance on `held_out`.
        Return both lists after the swaps.
        """
        groups = [*held_out, *spare]
        cases = self._get_probe_cases(list(chain(*groups)))
        indices = set(range(len(held_out)))
        for riddle_type in sorted({case.type for case in cases.values()}):
            # The table cannot be reused: its classifier and scales are fitted to these very cases.
            table = SurplusTable([case for case in cases.values() if case.type == riddle_type])
            swap_groups = [
                SwapGroup(
                    [riddle.uid for riddle in group if riddle.uid in table.row_by_id],
                    tuple(sorted((riddle.type, riddle.uid in cases) for riddle in group)),
                )
                for group in groups
            ]
            rng = Random(f"{self._parent.seed}/derived/{riddle_type}")
            indices = select_at_chance(table, swap_groups, indices, (), rng)
        unselected = [group for index, group in enumerate(groups) if index not in indices]
        return [groups[index] for index in sorted(indices)], unselected

    def build_release(self, name: str, splits: Splits, choice_count: int | None = None) -> Release:
        """Build an unsaved, finalized release from `splits` of the parent release's riddles.

        Distractors are resampled so that no split's options reveal the answer: by the parent's
        settings or, with `choice_count`, from other riddles' answers by frequency (balanced).
        """
        parent = self._parent
        release = Release(
            collection=parent.collection,
            name=name,
            derived_from=parent,
            mode=Release.Mode.BALANCED if choice_count else parent.mode,
            type_modes={} if choice_count else parent.type_modes,
            choices=choice_count or parent.choices,
            seed=parent.seed,
        )
        split_by_id = {riddle.pk: split for split, group in splits.items() for riddle in group}
        riddles = sorted(chain(*splits.values()), key=lambda riddle: riddle.uid)
        plans = plan_options(release, riddles, self._index, self._progress)
        for plan in plans:
            plan.member.split = split_by_id[plan.riddle.pk]
        avoid_conflicting_answers(plans)
        select_pools([plan.member for plan in plans])
        built = build_items(release, plans, {}, {}, self._progress)
        release.counts = count_items(built.items)
        release.shortfalls = list(map(asdict, built.shortfalls))
        release.state, release.frozen_at = Release.State.FROZEN, timezone.now()
        release.hash = hash_items(built.items)
        self._unsaved.append((release, built.items))
        return release

    def save_releases(self) -> None:
        """Save the derived releases and items, built beforehand to keep the transaction short."""
        for release, items in self._unsaved:
            release.save()
            for item in items:
                item.release_id = release.pk
            insert_instances(items)


def _exclude_groups(groups: Sequence[Group], used: Sequence[Group]) -> list[Group]:
    """Filter `groups`, each a list of riddles, to those that have no riddle in `used`."""
    used_ids = {riddle.pk for riddle in chain(*used)}
    return [group for group in groups if used_ids.isdisjoint(riddle.pk for riddle in group)]
