"""Multimaps stored in flat arrays, which load quickly and support vectorized queries."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

_CODE_POINT_BITS = 21


def encode_text(text: str) -> Array:
    """Return the code points of `text`."""
    return np.fromiter(map(ord, text), np.int64, len(text))


def pack_keys(high: Array, low: Array) -> Array:
    """Pack `high` (up to 42 bits) and `low` (up to 21 bits) into sortable 64-bit keys."""
    return np.asarray((high.astype(np.int64) << _CODE_POINT_BITS) | low)


def unpack_keys(keys: Array) -> tuple[Array, Array]:
    """Split 64-bit keys into the high and low integers that `pack_keys` combined."""
    return keys >> _CODE_POINT_BITS, keys & ((1 << _CODE_POINT_BITS) - 1)


def encode_word(word: str) -> int:
    """Pack the code points of a word of up to three characters into one integer lookup key."""
    key = 0
    for character in word:
        key = key << _CODE_POINT_BITS | ord(character)
    return key


def is_single_character(word_keys: Array) -> Array:
    """Return a mask of the one-character words in `word_keys` (bit-packed code points)."""
    return word_keys < 1 << _CODE_POINT_BITS


def expand_ranges(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """Concatenate integer ranges, and return each element's range index and its value."""
    range_ids = np.repeat(np.arange(len(sizes)), sizes)
    return range_ids, np.arange(len(range_ids)) + (starts - np.cumsum(sizes) + sizes)[range_ids]


def find_run_starts(values: Array) -> Array:
    """Return the index at which each run of equal `values` begins."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])


def select_top_rows(groups: Array, scores: Array, max_counts: Array | int) -> Array:
    """Return the indices of the `max_counts` highest `scores` for each id in `groups`.

    They are sorted by group id, then by descending score.
    """
    order = np.lexsort((-scores, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < np.broadcast_to(max_counts, groups.shape)[order]]


def sum_rows(groups: Array, rows: Array, group_count: int) -> Array:
    """Sum `rows` by their group index, into shape `(group_count, column_count)`."""
    width = rows.shape[1]
    totals = np.zeros(group_count * width, np.float32)
    np.add.at(totals, (groups[:, None] * width + np.arange(width)).ravel(), rows.ravel())
    return totals.reshape(group_count, width)


@dataclass(frozen=True)
class Table:
    """A multimap from sorted integer keys to rows of `values`."""

    keys: Array
    values: Array

    @classmethod
    def from_rows(cls, keys: ArrayLike, values: Array) -> Self:
        """Build a multimap from parallel arrays of `keys` and `values`, sorting them by key."""
        order = np.argsort(keys, kind="stable")
        return cls(np.asarray(keys, np.int64)[order], values[order])

    @classmethod
    def count_keys(cls, keys: Array) -> Self:
        """Build a table that maps each distinct key to its number of occurrences."""
        distinct_keys, counts = np.unique(keys, return_counts=True)
        return cls(distinct_keys, counts.astype(np.int32))

    def find_rows(self, queries: Array) -> tuple[Array, Array]:
        """Return the query index and the values of every row whose key is in `queries`."""
        starts, ends = (np.searchsorted(self.keys, queries, side) for side in ("left", "right"))
        query_ids, rows = expand_ranges(starts, ends - starts)
        return query_ids, self.values[rows]

    def get(self, queries: Array) -> Array:
        """Return the first row for each key in `queries`, or zeros for a missing key."""
        if not len(self.keys):
            return np.zeros(queries.shape + self.values.shape[1:], self.values.dtype)
        rows = np.searchsorted(self.keys, queries).clip(max=len(self.keys) - 1)
        values: Array = self.values[rows]
        values[self.keys[rows] != queries] = 0
        return values

    def translate_keys(self, queries: Array) -> Array:
        """Replace each key in `queries` with its value, leaving missing keys unchanged."""
        values = self.get(queries)
        return np.where(values > 0, values, queries)
