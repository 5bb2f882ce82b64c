"""The second-stage network, which corrects the first stage's odds using whole hypotheses.

A hypothesis is one decomposition of a candidate. The first stage scores each part independently, so
it misses two parts that depend on one word, unused words, and a candidate that is in the question.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evaluation.solvers.glyph.decomposition import (
    DECOMPOSITION_FEATURE_COUNT,
    PART,
    ROLE_COUNT,
    CharacterStructure,
)
from evaluation.solvers.glyph.dictionary import MAX_WORD_LENGTH, STRENGTH_SCALE, Dictionary
from evaluation.solvers.glyph.evidence import LITERAL, STRUCTURE
from evaluation.solvers.glyph.network import ForwardPass, Weights, initialize_matrix
from evaluation.solvers.glyph.tables import (
    Array,
    Table,
    expand_ranges,
    find_run_starts,
    pack_keys,
    select_top_rows,
    sum_rows,
)

_PART_FEATURE_COUNT = 8
RERANKER_FEATURE_COUNT = 3 * _PART_FEATURE_COUNT + DECOMPOSITION_FEATURE_COUNT + 40
_MAX_HYPOTHESES_PER_PAIR = 3
_MIN_SHARE = 0.02  # Hypotheses and evidence rows with a smaller share are ignored.

type Pairs = tuple[Array, Array]  # question indices, candidate indices


@dataclass(frozen=True)
class RerankerFeatures:
    """One row for each of the most likely hypotheses of each (question, candidate) pair."""

    pair_ids: Array
    decomposition_ids: Array
    shares: Array  # of the pair's odds
    values: Array  # (hypothesis, RERANKER_FEATURE_COUNT)


@dataclass(frozen=True)
class _Alignment:
    """The links from the parts of some hypotheses to the evidence rows that support them."""

    output: ForwardPass
    question_ids: Array  # of each hypothesis
    # One entry for each part:
    hypothesis_ids: Array
    slots: Array
    scores: Array
    strokes: Array  # the stroke count
    # One entry for each link:
    part_ids: Array
    evidence_ids: Array
    shares: Array  # of the part's score

    @classmethod
    def from_slots(
        cls, output: ForwardPass, question_ids: Array, slots: Array, structure: CharacterStructure
    ) -> Self:
        """Match the parts of candidate answers (日, 月 in 明) to question words denoting them.

        Each row of `slots` encodes one way to split a character into parts.
        """
        batch, hypothesis_ids, slots = output.batch, np.nonzero(slots)[0], slots[slots > 0]
        components = output.candidates.components[slots // ROLE_COUNT]
        scores = output.slot_scores[slots, question_ids[hypothesis_ids]]
        keys = pack_keys(batch.question_ids, batch.evidence.components)
        queries = pack_keys(question_ids[hypothesis_ids], components)
        part_ids, evidence_ids = Table.from_rows(keys, np.arange(len(keys))).find_rows(queries)
        shares = output.strengths[evidence_ids, slots[part_ids] % ROLE_COUNT] / scores[part_ids]
        parts = (hypothesis_ids, slots, scores, structure.count_strokes(components))
        links = (column[shares > _MIN_SHARE] for column in (part_ids, evidence_ids, shares))
        return cls(output, question_ids, *parts, *links)

    def aggregate_by_part(self, link_values: Array | float) -> Array:
        """Sum `link_values` into one weighted total per character part (日 in 明).

        There is one value per match between a part and a question word, weighted by that
        match's fraction of the part's score.
        """
        return np.bincount(self.part_ids, self.shares * link_values, len(self.slots))

    def compute_part_features(self) -> list[Array]:
        """Summarize how well the question describes the parts of a candidate answer character.

        For each way to split the character into parts, return the features of the lowest-scoring
        part, those of the highest-scoring part, and their mean weighted by stroke count.
        """
        ids, origins = self.hypothesis_ids, self.output.batch.evidence.origins[self.evidence_ids]
        weights = (self.strokes / np.bincount(ids, self.strokes)[ids]).astype(np.float32)
        columns = [
            np.log(self.scores) / 3,
            self.output.candidates.rarities[self.slots // ROLE_COUNT] * 2 - 1,
            weights * 2,
            np.diff(ids, prepend=-1),
            self.aggregate_by_part(1.0),
            *map(self.aggregate_by_part, (self.shares, origins == LITERAL, origins == STRUCTURE)),
        ]
        features = np.array(columns, np.float32).T
        order, starts = np.lexsort((self.scores, ids)), find_run_starts(ids)
        weakest, strongest = order[starts], order[np.r_[starts[1:], len(order)] - 1]
        means = sum_rows(ids, features * weights[:, None], len(self.question_ids))
        return [features[weakest], features[strongest], means]

    def compute_order_features(self) -> list[Array]:
        """Return the order and distance of a question's mentions of answer parts (日 in 明)."""
        batch, ids, support = self.output.batch, self.hypothesis_ids, self.aggregate_by_part(1.0)
        offsets = batch.questions.offsets[batch.evidence.positions[self.evidence_ids]]
        steps = np.diff(self.aggregate_by_part(offsets) / (support + 1e-6), prepend=0)
        weights = support * np.roll(support, 1) * (np.diff(ids, prepend=-1) == 0)
        return [np.bincount(ids, weights * v) for v in (np.tanh(steps * 2), np.log1p(abs(steps)))]

    def compute_coverage_features(self, structure: CharacterStructure) -> list[Array]:
        """Measure how much of a question accounts for a candidate answer's parts (日 in 明).

        Return an array per feature, such as the number of unused or reused question
        characters, with a value per decomposition.
        """
        questions, evidence = self.output.batch.questions, self.output.batch.evidence
        lengths = questions.lengths[self.question_ids]
        question_starts = np.cumsum(questions.lengths) - questions.lengths
        hypothesis_ids, positions = expand_ranges(question_starts[self.question_ids], lengths)
        offsets, starts = questions.offsets[positions], np.cumsum(lengths) - lengths
        sources = evidence.positions[self.evidence_ids]
        origins = evidence.origins[self.evidence_ids]
        cells = starts[self.hypothesis_ids[self.part_ids]] + questions.offsets[sources]

        def reduce_sum(values: Array) -> Array:
            """Sum per-position `values` over the question of each candidate decomposition."""
            return np.add.reduceat(values, starts)

        def reduce_max(values: Array) -> Array:
            """Return the maximum of per-position `values` for each candidate decomposition."""
            return np.maximum.reduceat(values, starts)

        def compute_usage(link_values: Array | float) -> Array:
            """Sum the share-weighted `link_values` at each question position, per decomposition."""
            return np.bincount(cells, self.shares * link_values, len(positions))

        usage = compute_usage(1.0)
        as_whole, as_parts = compute_usage(origins == LITERAL), compute_usage(origins == STRUCTURE)
        source_strokes = structure.count_strokes(questions.simplified)[sources]
        stroke_shares = self.strokes[self.part_ids] / source_strokes
        stroke_usage = compute_usage(stroke_shares * (origins >= STRUCTURE))
        # Salience is high for a character that supplies components, and low for an operator.
        priors = self.output.strengths.mean(1) * np.exp(-9 * evidence.rarities)
        prior_sums = np.bincount(evidence.positions, priors, len(questions.offsets))
        salience = np.log1p(25 * prior_sums)[positions]
        coverages = [coverage := usage.clip(max=1)]
        for _ in range(2):  # Dilate the coverage by one position, then by two.
            left = np.roll(coverages[-1], 1) * (offsets > 0)
            right = np.roll(coverages[-1], -1) * (offsets < lengths[hypothesis_ids] - 1)
            coverages.append(np.maximum(coverages[-1], np.maximum(left, right)))
        is_first_half = 2 * offsets + 1 < lengths[hypothesis_ids]
        return [
            reduce_sum(usage**2 - compute_usage(self.shares)),
            reduce_sum(as_parts**2 - compute_usage(self.shares * (origins == STRUCTURE))),
            reduce_sum(as_whole * (usage - as_whole)),
            reduce_max(usage),
            reduce_max(stroke_usage),
            reduce_sum((stroke_usage - 1).clip(0)),
            *(reduce_sum(dilated) / lengths * 2 for dilated in coverages),
            *(np.log1p(reduce_sum(1 - dilated)) for dilated in coverages),
            *(reduce_max((1 - dilated) * salience) for dilated in coverages),
            *(dilated[end] for dilated in coverages[:2] for end in (starts, starts + lengths - 1)),
            *(reduce_max(coverage * half) for half in (is_first_half, ~is_first_half)),
            reduce_sum(coverage) / 2,
            reduce_sum(coverage * salience) / 2,
            reduce_sum(coverage * salience) / (reduce_sum(salience) + 1e-3) * 2,
            np.log1p(reduce_sum((1 - coverage) * salience)),
            reduce_max(salience),
            np.log(lengths) - 2,
        ]


def _compute_pair_features(
    output: ForwardPass, pairs: Pairs, structure: CharacterStructure, dictionary: Dictionary
) -> list[Array]:
    """Return feature arrays with one value per pair of a question and a candidate character.

    They measure how the character matches the question in shape, sound and meaning, and
    how common it is.
    """
    (question_ids, candidate_ids), candidates = pairs, output.candidates
    questions = output.batch.questions
    characters = structure.to_simplified(candidates.characters)[candidate_ids]

    def count_matches(positions: Array, keys: Array, weights: Array | None, query: Array) -> Array:
        """Return the square root of each `query` key's weighted count in its question."""
        keys = pack_keys(questions.question_ids[positions], keys)
        keys, ids = np.unique(keys, return_inverse=True)
        return np.sqrt(Table(keys, np.bincount(ids, weights)).get(pack_keys(question_ids, query)))

    def score_links(links: Table, size: int) -> Array:
        """Score how strongly the question's `size`-grams are related to each candidate."""
        positions, rows = links.find_rows(questions.get_ngrams(size))
        return 2 * count_matches(positions, rows[:, 0], rows[:, 1] / STRENGTH_SCALE, characters)

    positions = np.arange(len(questions.offsets))
    part_positions, parts = structure.parts.find_rows(questions.simplified)
    question_readings, readings = map(dictionary.readings.get, (questions.simplified, characters))
    undivided_slots = candidates.slots[candidates.starts[candidate_ids], 0]
    return [
        count_matches(positions, questions.simplified, None, characters) * 2,
        count_matches(part_positions, parts[:, PART], None, characters),
        count_matches(positions, question_readings, None, readings) * (readings > 0),
        score_links(dictionary.synonyms, 1),
        np.sum([score_links(dictionary.synonyms, n) for n in range(2, MAX_WORD_LENGTH + 1)], 0),
        score_links(dictionary.collocations, 1),
        np.log(output.slot_scores[undivided_slots, question_ids]) / 3,
        np.log(output.odds[candidate_ids, question_ids]) / 4,
        np.log1p(dictionary.headword_counts.get(characters)) / 3 - 1,
        structure.get_rarity(characters) * 2 - 1,
    ]


def compute_reranker_features(
    output: ForwardPass, pairs: Pairs, structure: CharacterStructure, dictionary: Dictionary
) -> RerankerFeatures:
    """Compute features of the likeliest decompositions for each (question, candidate) pair.

    `pairs` must not be empty.
    """
    (question_ids, candidate_ids), candidates = pairs, output.candidates
    counts = np.bincount(candidates.candidate_ids)[candidate_ids]
    pair_ids, rows = expand_ranges(candidates.starts[candidate_ids], counts)
    pair_odds = output.odds[candidate_ids, question_ids]
    shares = output.decomposition_odds[rows, question_ids[pair_ids]] / pair_odds[pair_ids]
    top = np.flatnonzero(shares > _MIN_SHARE)
    top = top[select_top_rows(pair_ids[top], shares[top], _MAX_HYPOTHESES_PER_PAIR)]
    pair_ids, rows, shares = pair_ids[top], rows[top], shares[top]
    links = _Alignment.from_slots(output, question_ids[pair_ids], candidates.slots[rows], structure)
    columns = [
        np.log(shares) / 2,
        *links.compute_order_features(),
        *links.compute_coverage_features(structure),
        *(v[pair_ids] for v in _compute_pair_features(output, pairs, structure, dictionary)),
    ]
    blocks = [*links.compute_part_features(), candidates.features[rows] / 2, np.array(columns).T]
    values = np.hstack(blocks, dtype=np.float32).clip(-8, 8)
    shares = shares / np.bincount(pair_ids, shares)[pair_ids]
    return RerankerFeatures(pair_ids, rows, shares, values)


@dataclass(frozen=True)
class RerankerOutput:
    features: RerankerFeatures
    hidden: Array
    hypothesis_factors: Array
    pair_factors: Array  # the multiplier of the odds of each (question, candidate) pair


@dataclass(frozen=True)
class Reranker:
    weights: Weights

    @classmethod
    def create_untrained(cls, width: int, rng: np.random.Generator) -> Self:
        """Create the network that corrects answer scores, initialized to leave them unchanged."""
        weights = {
            "input": initialize_matrix(rng, RERANKER_FEATURE_COUNT, width),
            "bias": np.zeros(width, np.float32),
            "output": np.zeros(width, np.float32),
            "direct": np.zeros(RERANKER_FEATURE_COUNT, np.float32),
        }
        return cls(weights)

    def forward(self, features: RerankerFeatures) -> RerankerOutput:
        """Compute a multiplier for the first-stage odds of each (question, candidate) pair."""
        hidden = features.values @ self.weights["input"]
        hidden += self.weights["bias"]
        np.maximum(hidden, 0, out=hidden)
        logits = hidden @ self.weights["output"] + features.values @ self.weights["direct"]
        factors = features.shares * np.exp(logits.clip(-40, 40))
        return RerankerOutput(features, hidden, factors, np.bincount(features.pair_ids, factors))

    def backward(self, output: RerankerOutput, d_log_factors: Array) -> Weights:
        """Backpropagate through the reranker, and return the gradients by weight name.

        `d_log_factors` is the loss gradient with respect to the log of each (question,
        candidate) pair's score multiplier.
        """
        d_factors = (d_log_factors / output.pair_factors)[output.features.pair_ids]
        d_logits = (d_factors * output.hypothesis_factors).astype(np.float32)
        d_hidden = np.outer(d_logits, self.weights["output"])
        d_hidden *= output.hidden > 0
        return {
            "input": output.features.values.T @ d_hidden,
            "bias": d_hidden.sum(0),
            "output": d_logits @ output.hidden,
            "direct": d_logits @ output.features.values,
        }
