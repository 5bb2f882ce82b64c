"""The tokens of a split, stored once on the device. A batch is a list of indices into them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from evaluation.solvers.encoder.tokenization import TokenPair

PADDING_INDEX = 0
NO_OPTION = -1

type Riddles = Sequence[Sequence[TokenPair]]  # one pair for each choice of each riddle


class TokenTable:
    """Every sequence of a split, concatenated after one padding token.

    In the pair form a sequence is a question and one option. In the joint form it is a question
    and all its options, each of which starts at the same position. Options with identical
    tokens share an id, so their scores tie exactly.

    Attributes:
        columns: Shape `(6, token_count)`, on the device: token id, token type, position,
            sequence id, option id, and the id of the option whose score is pooled from the token.
        is_pooled: For each token, whether a score is pooled from it.
        spans: For each riddle, the `(length, start)` of its sequences.
        option_ids: For each riddle, the option id of each choice.
        token_counts: For each riddle, the total length of its sequences.
    """

    def __init__(
        self, riddles: Riddles, is_joint: bool, pad_token_id: int, device: torch.device
    ) -> None:
        self.is_joint = is_joint
        self.spans: list[list[tuple[int, int]]] = []
        self.option_ids: list[list[int]] = []
        self.token_counts: list[int] = []
        token_ids, token_types = [pad_token_id], [0]
        segments = [1, 0, -1, NO_OPTION]  # repeated: length, first position, sequence id, option id
        option_count = 0
        for pairs in riddles:
            ids_by_pair: dict[TokenPair, int] = {}
            self.option_ids.append(
                [ids_by_pair.setdefault(pair, option_count + len(ids_by_pair)) for pair in pairs]
            )
            option_count += len(ids_by_pair)
            spans = []
            sequences = _group_by_question(ids_by_pair) if is_joint else zip(ids_by_pair.items())
            for options in sequences:
                start, prefix_length = len(token_ids), 0
                if is_joint:
                    first_pair = options[0][0]
                    prefix_length = first_pair.option_start
                    token_ids += first_pair.question_ids
                    token_types += first_pair.token_types[:prefix_length]
                    segments += (prefix_length, 0, start, NO_OPTION)
                for (ids, types, _), option_id in options:
                    token_ids += ids[prefix_length:]
                    token_types += types[prefix_length:]
                    segments += (len(ids) - prefix_length, prefix_length, start, option_id)
                spans.append((len(token_ids) - start, start))
            self.spans.append(spans)
            self.token_counts.append(len(token_ids) - spans[0][1])

        lengths, first_positions, sequence_ids, option_ids = (
            np.fromiter(segments, np.int64).reshape(-1, 4).T
        )
        offsets = lengths.cumsum() - lengths - first_positions
        columns = np.empty((6, len(token_ids)), np.int64)
        columns[0] = np.fromiter(token_ids, np.int64, len(token_ids))
        columns[1] = np.frombuffer(bytes(token_types), np.uint8)
        columns[2] = np.arange(len(token_ids)) - offsets.repeat(lengths)
        columns[3], columns[4] = sequence_ids.repeat(lengths), option_ids.repeat(lengths)
        columns[5] = columns[4] if is_joint else np.where(columns[2] == 0, columns[4], NO_OPTION)
        self.is_pooled = columns[5] != NO_OPTION
        self.columns = torch.from_numpy(columns).to(device)

    def __len__(self) -> int:
        return len(self.spans)


def _group_by_question(
    ids_by_pair: dict[TokenPair, int],
) -> Iterable[Sequence[tuple[TokenPair, int]]]:
    """Group a riddle's options by their question tokens, which differ only after truncation."""
    groups = defaultdict(list)
    for pair, option_id in ids_by_pair.items():
        groups[pair.question_ids].append((pair, option_id))
    return groups.values()
