"""Evidence: the components that each position of a question may denote, with their features."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evaluation.solvers.glyph import decomposition as columns
from evaluation.solvers.glyph.associations import ASSOCIATION_FEATURE_COUNT, Associations
from evaluation.solvers.glyph.decomposition import CharacterStructure
from evaluation.solvers.glyph.dictionary import MAX_WORD_LENGTH, STRENGTH_SCALE, Dictionary
from evaluation.solvers.glyph.questions import SEPARATOR, Questions
from evaluation.solvers.glyph.rules import OPERATORS, REMOVE, TAKE_FIRST, TAKE_LAST
from evaluation.solvers.glyph.tables import Array, Table, encode_text, pack_keys, unpack_keys

EVIDENCE_FEATURE_COUNT = 41 + 3 * len(OPERATORS) + 3 * ASSOCIATION_FEATURE_COUNT
FEATURE_SCALE = 24  # Features are quantized to int8, since a training set has millions of rows.
LEARNED, DICTIONARY, RULE, STRUCTURE, LITERAL = range(5)  # origins, the most direct last


@dataclass(frozen=True)
class Evidence:
    """One row for each pair of a position and a component, sorted by position."""

    positions: Array
    components: Array
    spans: Array  # the length of the word that denotes the component
    origins: Array
    rarities: Array
    features: Array


@dataclass(frozen=True)
class _Source:
    """The evidence from one lookup, with the features that are specific to it."""

    origin: int
    keys: Array  # packed (position, component) pairs
    features: list[Array]
    span: int = 1


def _find_parts(questions: Questions, structure: CharacterStructure) -> tuple[_Source, Array]:
    """Find the graphical parts (日 and 月 in 明) of every Chinese character in `questions`.

    Return the parts with their features, such as nesting depth, and an array with the code
    point of what remains of the enclosing shape without each part (0 if there is none).
    """
    traditional = np.flatnonzero(questions.original != questions.simplified)
    characters = np.r_[questions.original[traditional], questions.simplified]
    indices, rows = structure.parts.find_rows(characters)
    positions = np.r_[traditional, np.arange(len(questions.offsets))][indices]
    parts = rows[:, columns.PART]
    features = [
        *(rows[:, columns.DEPTH] == depth for depth in (1, 2, 3)),
        *(rows[:, columns.OUTER_SIDE] == side for side in (1, 2)),
        *(rows[:, columns.INNER_SIDE] == side for side in (1, 2)),
        rows[:, columns.COPIES] > 1,
        rows[:, columns.IS_MAIN],
        rows[:, columns.SIBLING] > 0,
        structure.count_strokes(parts) / structure.count_strokes(characters)[indices],
    ]
    return _Source(STRUCTURE, pack_keys(positions, parts), features), rows[:, columns.SIBLING]


def _count_other_positions(questions: Questions, source_keys: Array, queries: Array) -> Array:
    """Count how many other characters of a question hint at the same answer part (日 in 明).

    `queries` and `source_keys` hold packed (question position, character part) pairs.
    """

    def to_question_keys(keys: Array) -> Array:
        """Convert packed (position, component) keys to (question, component) keys."""
        positions, components = unpack_keys(keys)
        return pack_keys(questions.question_ids[positions], components)

    by_position = Table.count_keys(source_keys)
    by_question = Table.count_keys(to_question_keys(by_position.keys))
    return np.asarray(by_question.get(to_question_keys(queries)) - (by_position.get(queries) > 0))


def _find_operators(questions: Questions) -> Array:
    """Mark the positions near a wordplay operator: a character such as 左 (left) or 去 (remove).

    The result has shape `(operator, 3, position)`, for the offsets -1, +1 and ±2.
    """
    context = np.array([questions.get_neighbours(shift) for shift in (-1, 1, -2, 2)])[..., None]
    matches = np.array([(context == encode_text(operator)).any(-1) for operator in OPERATORS])
    matches[:, 2] |= matches[:, 3]
    return matches[:, :3]


def collect_evidence(
    questions: Questions,
    structure: CharacterStructure,
    dictionary: Dictionary,
    associations: Associations,
) -> Evidence:
    """Find the character parts to which each word of a riddle's question may refer.

    For example, 太阳 (sun) may refer to the part 日 of the answer 明. Return arrays with a row
    per (question position, part) pair, including numeric features for the scoring network.
    """

    def follow_links(origin: int, links: Table, size: int) -> _Source:
        """Return the components that the table `links` gives for the questions' `size`-grams."""
        positions, rows = links.find_rows(questions.get_ngrams(size))
        keys = pack_keys(positions, structure.normalize_variants(rows[:, 0]))
        return _Source(origin, keys, [rows[:, 1] / STRENGTH_SCALE], size)

    def follow_associations(size: int) -> _Source:
        """Return the components most associated in training with the questions' `size`-grams."""
        keys = pack_keys(*associations.top_components.find_rows(questions.get_ngrams(size)))
        return _Source(LEARNED, keys, [], size)

    count_elsewhere = partial(_count_other_positions, questions)
    characters, sizes = questions.simplified, range(1, MAX_WORD_LENGTH + 1)
    positions = np.flatnonzero(characters != ord(SEPARATOR))
    literal_keys = pack_keys(positions, structure.normalize_variants(characters[positions]))
    parts, remainders = _find_parts(questions, structure)
    rules = [follow_links(RULE, dictionary.rules, size) for size in sizes]
    collocations = follow_links(DICTIONARY, dictionary.collocations, 1)

    # In 枫树无风 the question names the part to remove, so the remainder of 枫 is the evidence.
    part_positions = unpack_keys(parts.keys)[0]
    named_keys = np.concatenate([literal_keys, *(source.keys for source in rules)])
    visible_keys = parts.keys[parts.features[0]]
    remainder_keys = pack_keys(part_positions, remainders)
    is_named = count_elsewhere(named_keys, remainder_keys) > 0
    is_visible = count_elsewhere(visible_keys, remainder_keys) > 0
    parts.features.extend([is_named, is_visible, is_visible * structure.get_rarity(remainders)])

    # 湖边 and 村头 select the side of a character to keep, and 去头 the side to remove.
    operators = _find_operators(questions)
    nearby = dict(zip(OPERATORS, operators[..., part_positions], strict=True))
    takes_first, takes_last = nearby[TAKE_FIRST][:2].any(0), nearby[TAKE_LAST][:2].any(0)
    removes, (is_first, is_last) = nearby[REMOVE].any(0), parts.features[3:5]
    is_selected = takes_first & is_first | takes_last & is_last
    is_opposite = takes_first & is_last | takes_last & is_first
    parts.features.extend([is_selected, is_opposite, is_opposite & removes, is_named & removes])

    # If two sources yield the same key, the later and more direct one sets its span and origin.
    sources = [
        *map(follow_associations, (2, 1)),
        _Source(DICTIONARY, collocations.keys[collocations.features[0] > 0.3], []),
        *(follow_links(DICTIONARY, dictionary.synonyms, size) for size in sizes),
        *rules,
        parts,
        _Source(LITERAL, literal_keys, [np.ones(1)]),
    ]
    keys, row_ids = np.unique(np.concatenate([s.keys for s in sources]), return_inverse=True)
    positions, components = unpack_keys(keys)
    spans, origins = np.zeros((2, len(keys)), np.int8)
    features: list[Array] = []
    ends = np.cumsum([len(source.keys) for source in sources])
    for source, rows in zip(sources, np.split(row_ids, ends[:-1]), strict=True):
        spans[rows], origins[rows] = source.span, source.origin
        for values in source.features:
            features.append(np.zeros(len(keys), np.float32))
            features[-1][rows] = values

    distinct, component_ids = np.unique(components, return_inverse=True)
    rarities = structure.get_rarity(distinct)[component_ids]
    lengths = questions.lengths[questions.question_ids]
    features += [
        *(count_elsewhere(source, keys).clip(max=3) for source in (named_keys, visible_keys)),
        *(np.log1p(count_elsewhere(source, keys)) for source in (parts.keys, keys)),
        Table.from_rows(collocations.keys, collocations.features[0]).get(keys) * 2,
        dictionary.readings.get(characters)[positions]
        == np.maximum(dictionary.readings.get(distinct), 0.5)[component_ids],
        rarities * 4 - 2,
        np.log(structure.count_strokes(distinct))[component_ids] - 1.5,
        np.log1p(dictionary.headword_counts.get(distinct))[component_ids] / 3 - 1,
        *(np.log(associations.get_base_rates(components)) / 3 + 2),
        *operators.reshape(-1, len(lengths))[:, positions],
        np.log(lengths)[positions] - 2,
        ((questions.offsets + 0.5) / lengths * 2 - 1)[positions],
        np.log(structure.count_strokes(characters))[positions] - 1.5,
        structure.get_rarity(characters)[positions] * 4 - 2,
        np.log1p(dictionary.headword_counts.get(characters))[positions] / 3 - 1,
    ]
    for words in (questions.get_ngrams(1), questions.get_ngrams(2), questions.get_ngrams(2, -1)):
        features.extend(associations.compute_features(words[positions], components))
    scaled = np.rint(np.array(features, np.float32) * FEATURE_SCALE).clip(-127, 127)
    quantized = np.ascontiguousarray(scaled.astype(np.int8).T)
    return Evidence(positions, components, spans, origins, rarities, quantized)
