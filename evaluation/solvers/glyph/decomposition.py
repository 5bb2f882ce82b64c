"""Decompositions of characters and candidate answers, built from the chaizi dictionary."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Self

import numpy as np
from opencc import OpenCC

from evaluation.solvers.glyph.rules import CANONICAL_COMPONENTS, EXTRA_DECOMPOSITIONS, RADICAL_FORMS
from evaluation.solvers.glyph.tables import Array, Table, encode_text, find_run_starts
from riddles.text.components import load_decompositions

MAX_PARTS = 5
STROKES = "一丨丿丶乛亅乚"
_MAX_DECOMPOSITIONS = 14
_MAX_DEPTH = 3
_RARELY_DECOMPOSED = "口人八十水手心言金女鱼车鸟艹辶阝刀又厶山冂勹匕几儿力厂冖亠衣弓虫犬纟食"
_PLACEHOLDER = "□"  # chaizi's symbol for a part that has no code point
# Columns of `CharacterStructure.parts`. A side is 1 (first), 2 (last), 3 (middle) or 0 (none).
PART, SIBLING, DEPTH, OUTER_SIDE, INNER_SIDE, COPIES, IS_MAIN = range(7)

Decompositions = dict[str, list[str]]  # by character; each is a string of components
# A part's role in a decomposition. The second 木 of 林 is a _REPEAT, and needs separate evidence.
ROLE_COUNT = 5
_WHOLE, _FIRST, _LAST, _MIDDLE, _REPEAT = range(ROLE_COUNT)
DECOMPOSITION_FEATURE_COUNT = MAX_PARTS + 5


@dataclass(frozen=True)
class CharacterStructure:
    """Tables that describe the written form of characters, keyed by code point."""

    parts: Table  # each component of the character, and its location
    decompositions: Table  # each decomposition of the character, padded with zeros
    stroke_counts: Table  # approximate
    character_counts: Table  # the number of characters that contain the component
    simplified: Table
    folded: Table  # the canonical component, for a character that is a variant

    def to_simplified(self, characters: Array) -> Array:
        """Convert an array of traditional Chinese code points to simplified ones."""
        return self.simplified.translate_keys(characters)

    def normalize_variants(self, characters: Array) -> Array:
        """Replace each variant code point with that of its canonical component, as 氵 with 水."""
        return self.folded.translate_keys(characters)

    def count_strokes(self, characters: Array) -> Array:
        """Return the estimated stroke count of each Chinese character, or 1 if it is unknown."""
        return np.maximum(self.stroke_counts.get(characters), 1).astype(np.float32)

    def get_rarity(self, components: Array) -> Array:
        """Return each part's rarity, from about 0 (a stroke) to 1 (in no other character)."""
        log_counts = np.log1p(self.character_counts.get(components))
        return np.asarray(1 - log_counts / math.log(len(self.stroke_counts.keys)), np.float32)


def _normalize_chaizi(chaizi: Decompositions, canonical_forms: dict[str, str]) -> Decompositions:
    """Return a cleaned copy of the table that splits Chinese characters into parts (好: 女, 子).

    Add missing entries, replace variant parts by `canonical_forms`, and remove duplicates.
    The input `chaizi` is modified too.
    """
    to_canonical, to_radical = str.maketrans(canonical_forms), str.maketrans(RADICAL_FORMS)
    del chaizi[_PLACEHOLDER]
    for character, parts in EXTRA_DECOMPOSITIONS:
        chaizi.setdefault(character, []).append(parts)
    for variant, canonical in canonical_forms.items():
        if canonical not in chaizi and variant in chaizi:
            chaizi[canonical] = chaizi[variant]
    result = {}
    for character, alternatives in chaizi.items():
        if len(character) != 1:
            continue
        duplicates: dict[str, list[str]] = {}
        for parts in alternatives + chaizi.get(canonical_forms.get(character, ""), []):
            parts = parts.translate(to_canonical)
            duplicates.setdefault(parts.translate(to_radical), []).append(parts)
        distinct = (
            min(group, key=lambda parts: sum(part in RADICAL_FORMS for part in parts))
            for group in duplicates.values()
        )
        result[character] = [p for p in distinct if len(p) > 1 and character not in p]
    return result | {stroke: [] for stroke in STROKES}


def _add_merged_parts(table: Decompositions) -> None:
    """Add ways to split Chinese characters by merging adjacent parts: 十日十 gives 十早.

    Parts are merged only into a part that occurs at least three times in `table`.
    """
    part_counts = Counter("".join(map("".join, table.values())))
    merges = {
        parts: component
        for component, count in reversed(part_counts.most_common())
        for parts in table.get(component, ())
        if count >= 3
    }
    for character, alternatives in table.items():
        for parts in alternatives:  # The list grows, so that merged parts can merge again.
            for start, end in combinations(range(len(parts) + 1), 2):
                component = merges.get(parts[start:end], character)
                if end - start < len(parts) and component != character:
                    merged = parts[:start] + component + parts[end:]
                    if merged not in alternatives and len(alternatives) < _MAX_DECOMPOSITIONS:
                        alternatives.append(merged)


def _list_parts(character: str, table: Decompositions) -> list[tuple[int, ...]]:
    """List a character's nested parts (日 and 月 in 明) breadth-first.

    Each row has the format of `CharacterStructure.parts`: code point, depth, position and more.
    """
    rows: dict[str, tuple[int, ...]] = {}
    level = [(character, 0, True)]
    for depth in range(1, _MAX_DEPTH + 1):
        next_level = []
        for parent, outer_side, is_parent_main in level:
            for rank, parts in enumerate(table.get(parent, ())):
                for index, part in enumerate(parts):
                    # At the maximum depth, nearly every character contains every stroke.
                    if part in rows or (depth == _MAX_DEPTH and part in STROKES):
                        continue
                    side = 1 if index == 0 else 2 if index == len(parts) - 1 else 3
                    is_main = is_parent_main and not rank
                    sibling = ord(parts[1 - index]) if len(parts) == 2 else 0
                    location = (depth, outer_side or side, side if outer_side else 0)
                    rows[part] = (ord(part), sibling, *location, parts.count(part), is_main)
                    if depth == 1 or part not in _RARELY_DECOMPOSED:
                        next_level.append((part, outer_side or side, is_main))
        level = next_level
    return list(rows.values())


def _expand_decompositions(table: Decompositions) -> list[tuple[str, str]]:
    """List each character's simplest recursive decompositions, as pairs like ("明", "日月")."""

    @cache
    def list_cheapest(character: str, depth: int) -> list[tuple[float, str]]:
        costs = {character: 1.6 if character in STROKES else 1.0}
        for parts in table.get(character, ()) if depth else ():
            beam_width = 8 if len(parts) == 2 else 3
            beams = (list_cheapest(part, depth - 1)[:beam_width] for part in parts)
            for combination in product(*beams) if len(parts) <= MAX_PARTS else ():
                part_costs, expansions = zip(*combination, strict=True)
                if len(expanded := "".join(expansions)) <= MAX_PARTS:
                    costs[expanded] = sum(part_costs) + 1.5 * (character in _RARELY_DECOMPOSED)
        cheapest: dict[str, tuple[float, str]] = {}
        for parts in sorted(costs, key=costs.__getitem__):
            cheapest.setdefault("".join(sorted(parts)), (costs[parts], parts))
        return list(cheapest.values())[: _MAX_DECOMPOSITIONS + 1]

    return [(c, parts) for c in table for _, parts in list_cheapest(c, _MAX_DEPTH) if parts[1:]]


def _estimate_stroke_counts(table: Decompositions) -> dict[str, int]:
    """Estimate each character's stroke count by recursively summing its first decomposition."""

    @cache
    def count_strokes(character: str, depth: int) -> int:
        if character in STROKES:
            return 1
        if not depth or not table.get(character):
            return 3
        return sum(count_strokes(part, depth - 1) for part in table[character][0])

    return {character: count_strokes(character, 6) for character in table}


def _build_table(mapping: dict[str, int]) -> Table:
    """Convert a character-to-integer dict into a lookup table keyed by code point."""
    return Table.from_rows(encode_text("".join(mapping)), np.fromiter(mapping.values(), np.int32))


@cache
def load_character_structure() -> CharacterStructure:
    """Build and cache the tables of character components, stroke counts and variant forms.

    This takes seconds, so a stored solver embeds the tables instead.
    """
    chaizi = {key: list(map("".join, value)) for key, value in load_decompositions().items()}
    characters = sorted(set("".join(chaizi)).union(*map("".join, chaizi.values())))
    convert = OpenCC("t2s").convert
    simplified = {old: new for old in characters if (new := convert(old)) != old}
    canonical_forms = {old: CANONICAL_COMPONENTS.get(new, new) for old, new in simplified.items()}
    canonical_forms |= CANONICAL_COMPONENTS
    _add_merged_parts(table := _normalize_chaizi(chaizi, canonical_forms))
    rows = np.array([(ord(c), *row) for c in table for row in _list_parts(c, table)], np.int32)
    keys, decompositions = zip(*_expand_decompositions(table), strict=True)
    padded = encode_text("".join(parts.ljust(MAX_PARTS, "\0") for parts in decompositions))
    return CharacterStructure(
        Table.from_rows(rows[:, 0], rows[:, 1:]),
        Table.from_rows(list(map(ord, keys)), padded.astype(np.int32).reshape(-1, MAX_PARTS)),
        stroke_counts=_build_table(_estimate_stroke_counts(table)),
        character_counts=Table.count_keys(rows[:, 1].astype(np.int64)),
        simplified=_build_table({old: ord(new) for old, new in simplified.items()}),
        folded=_build_table({old: ord(new) for old, new in canonical_forms.items()}),
    )


@dataclass(frozen=True)
class Candidates:
    characters: Array
    components: Array  # of all decompositions, sorted; the first is the padding value 0
    rarities: Array  # of each component
    # One row for each decomposition, grouped by candidate, with the undivided character first:
    candidate_ids: Array
    slots: Array  # for each part: component index * ROLE_COUNT + role
    features: Array

    @classmethod
    def from_characters(cls, characters: Array, structure: CharacterStructure) -> Self:
        """Build the network's input arrays for candidate one-character answers.

        They list each decomposition (明 into 日 and 月), with features such as its part count.
        """
        undivided = np.zeros((len(characters), MAX_PARTS), np.int64)
        undivided[:, 0] = structure.normalize_variants(characters)
        ids, parts = structure.decompositions.find_rows(characters)
        ids = np.r_[np.arange(len(characters)), ids]
        order = np.argsort(ids, kind="stable")
        ids, parts = ids[order], np.concatenate([undivided, parts])[order]

        part_counts = (parts > 0).sum(1)
        roles = np.full(parts.shape, _MIDDLE)
        roles[np.arange(len(parts)), part_counts - 1] = _LAST
        roles[:, 0] = np.where(part_counts == 1, _WHOLE, _FIRST)
        for column in range(1, MAX_PARTS):
            roles[(parts[:, :column] == parts[:, column, None]).any(1), column] = _REPEAT
        components = np.union1d(parts, [0])
        slots = np.where(parts > 0, np.searchsorted(components, parts) * ROLE_COUNT + roles, 0)

        size_groups = ids * (MAX_PARTS + 1) + part_counts
        log_stroke_counts = np.log(structure.count_strokes(characters))[ids] - 2
        columns = [
            *(part_counts == count for count in range(1, MAX_PARTS + 1)),
            np.isin(parts, encode_text(STROKES)).sum(1),
            np.log(np.bincount(size_groups)[size_groups]),
            np.log(np.bincount(ids)[ids]) - 2,
            (part_counts == 1) * log_stroke_counts,
            (part_counts > 1) * log_stroke_counts,
        ]
        features = np.array(columns, np.float32).T
        return cls(characters, components, structure.get_rarity(components), ids, slots, features)

    @property
    def starts(self) -> Array:
        """Each candidate's first index in `candidate_ids`, which has a row per decomposition."""
        return find_run_starts(self.candidate_ids)

    def find_components(self, components: Array) -> Array:
        """Return the index of each given character part, or 0 if no candidate answer has it."""
        indices = np.searchsorted(self.components, components).clip(max=len(self.components) - 1)
        return np.where(self.components[indices] == components, indices, 0)
