"""Packing of short sequences into rows, which minimises computation on padding."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from evaluation.solvers.encoder.token_table import PADDING_INDEX, TokenTable

type Indices = NDArray[np.int64]
type Span = tuple[int, int]  # length, start

_COMPACT_ALIGNMENT = 8
_COMPACT_WIDTH_COUNT = 12
_ATTENTION_TILE = 64
_ATTENTION_COST = 1 / 1000  # of one more key, relative to the rest of a token's work


class Layout(Enum):
    """A rule for sizing rows. Every packed layout produces a small number of distinct shapes."""

    UNPACKED = auto()  # one sequence in each row, for models that take no custom attention mask
    COMPACT = auto()  # least padding, for a CPU
    TILED = auto()  # widths that fill the tiles of CUDA's attention kernel
    STATIC = auto()  # TILED, with every dimension bucketed, for CUDA graphs


def round_up(value: int, multiple: int) -> int:
    """Round `value` up to the nearest multiple of `multiple`."""
    return -(-value // multiple) * multiple


def round_to_bucket(value: int) -> int:
    """Round `value` up to three significant bits: 1 to 8, 10, 12, 14, 16, 20 and so on."""
    return round_up(value, 1 << max(value.bit_length() - 3, 0))


def pack_riddles(
    table: TokenTable, riddle_indices: Sequence[int], layout: Layout
) -> tuple[Indices, Indices]:
    """Lay out the riddles' token sequences as one padded 2-D batch, several sequences per row.

    Pooled tokens are those whose final hidden state is used to score a choice.

    Returns:
        `token_indices`, of shape `(row_count, width)`, into `table`; and `output_indices`, the
        cells of that grid that the last layer computes: all pooled tokens, and then filler.
    """
    spans = sorted(span for index in riddle_indices for span in table.spans[index])
    rows, width = _choose_rows(spans, layout)
    row_count = round_to_bucket(len(rows)) if layout is Layout.STATIC else len(rows)

    lengths, starts = np.array([span for row in rows for span in row]).T
    row_lengths = np.zeros(row_count, np.int64)
    row_lengths[: len(rows)] = [sum(length for length, _ in row) for row in rows]
    token_indices = np.full((row_count, width), PADDING_INDEX)
    offsets = (starts - lengths.cumsum() + lengths).repeat(lengths)
    token_indices[np.arange(width) < row_lengths[:, None]] = np.arange(len(offsets)) + offsets

    is_pooled = table.is_pooled[token_indices.ravel()]
    if layout is Layout.STATIC:
        output_count = len(is_pooled) if table.is_joint else round_up(len(spans), _ATTENTION_TILE)
    else:
        output_count = round_up(int(is_pooled.sum()), _COMPACT_ALIGNMENT)
    return token_indices, np.argsort(~is_pooled, kind="stable")[:output_count]


def _choose_rows(spans: list[Span], layout: Layout) -> tuple[list[list[Span]], int]:
    """Pack token sequences into equal-width rows at least compute cost; return rows and width.

    `layout` selects whether sequences may share a row, and which widths are tried.
    """
    max_length = spans[-1][0]
    if layout is Layout.UNPACKED:
        return [[span] for span in spans], max_length
    if layout is Layout.COMPACT:
        min_width = round_up(max_length, _COMPACT_ALIGNMENT)
        widths = [min_width + _COMPACT_ALIGNMENT * step for step in range(_COMPACT_WIDTH_COUNT)]
    else:
        widths = [round_up(max_length, _ATTENTION_TILE)]
    return min(
        ((_fill_rows(spans, width), width) for width in widths),
        key=lambda grid: len(grid[0]) * grid[1] * (1 + grid[1] * _ATTENTION_COST),
    )


def _fill_rows(sorted_spans: list[Span], width: int) -> list[list[Span]]:
    """Pack token sequences into rows of `width` tokens by first-fit decreasing bin packing."""
    remaining, rows = list(sorted_spans), []
    while remaining:
        row, free_cells = [], width
        while fitting_count := bisect_left(remaining, (free_cells + 1,)):
            row.append(span := remaining.pop(fitting_count - 1))
            free_cells -= span[0]
        rows.append(row)
    return rows


def split_into_passes(
    riddle_indices: Iterable[int], token_counts: Sequence[int], token_budget: int
) -> Iterator[list[int]]:
    """Yield riddle indices for each forward pass: up to `token_budget` tokens, or one riddle.

    The longest riddles come first, so that a model too large for the device fails at once.
    """
    group: list[int] = []
    token_count = 0
    for index in sorted(riddle_indices, key=token_counts.__getitem__, reverse=True):
        if group and token_count + token_counts[index] > token_budget:
            yield group
            group, token_count = [], 0
        group.append(index)
        token_count += token_counts[index]
    if group:
        yield group
