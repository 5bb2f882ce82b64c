"""The first-stage network, which weighs evidence in context and scores candidates with it.

A slot is a component in a role. A candidate's odds are the sum, over its decompositions, of the
product of their slots' scores. Candidates have no weights, so unseen answers are scored equally.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evaluation.solvers.glyph.decomposition import (
    DECOMPOSITION_FEATURE_COUNT,
    ROLE_COUNT,
    Candidates,
)
from evaluation.solvers.glyph.evidence import EVIDENCE_FEATURE_COUNT, FEATURE_SCALE, Evidence
from evaluation.solvers.glyph.questions import Questions
from evaluation.solvers.glyph.tables import Array, Table, sum_rows

Weights = dict[str, Array]
_WINDOW = (-2, -1, 0, 1, 2)
_MIN_GRADIENT = 2e-4  # Most rows have a smaller gradient, and skipping them is much faster.


def initialize_matrix(rng: np.random.Generator, row_count: int, column_count: int) -> Array:
    """Sample normally distributed weights with variance `1 / row_count`."""
    scale = np.float32(row_count**-0.5)
    return np.asarray(rng.standard_normal((row_count, column_count), np.float32) * scale)


def compute_softmax(logits: Array) -> Array:
    """Return the softmax of `logits` along the last axis."""
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


class Adam:
    """AdamW with betas 0.9 and 0.99, and a learning `rate` that decays linearly to zero."""

    def __init__(self, weights: Weights, rate: float, steps: int, decay: dict[str, float]) -> None:
        self.weights, self.rate, self.total_steps, self.decay = weights, rate, steps, decay
        self.means = {name: np.zeros_like(value) for name, value in weights.items()}
        self.squares = {name: np.zeros_like(value) for name, value in weights.items()}
        self.step = 0

    def update_weights(self, gradient_sums: Weights, example_count: int) -> None:
        """Take one step in place, given the gradients summed over `example_count` examples."""
        rate = self.rate * (1 - self.step / self.total_steps)
        self.step += 1
        corrected_rate = rate * (1 - 0.99**self.step) ** 0.5 / (1 - 0.9**self.step)
        for name, gradient_sum in gradient_sums.items():
            gradient = gradient_sum / example_count
            mean, square, weight = self.means[name], self.squares[name], self.weights[name]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            if name in self.decay:
                weight *= 1 - rate * self.decay[name]
            # The large epsilon gives the embeddings of rare words smaller updates.
            weight -= corrected_rate * mean / (np.sqrt(square) + 1e-4)


def build_vocabulary(characters: Array, min_count: int) -> Table:
    """Assign ids from 1 to the characters that occur `min_count` times. The others share id 0."""
    counts = Table.count_keys(characters)
    keys = counts.keys[counts.values >= min_count]
    return Table(keys, np.arange(1, len(keys) + 1))


@dataclass(frozen=True)
class Batch:
    """Questions and their evidence, with the embedding rows that they use."""

    questions: Questions
    evidence: Evidence
    word_rows: Array  # (position, window offset)
    component_rows: Array  # of each evidence row

    @property
    def size(self) -> int:
        """The number of questions in the batch."""
        return len(self.questions.lengths)

    @property
    def question_ids(self) -> Array:
        """The question index of each clue: text that may denote a part of the answer character."""
        return self.questions.question_ids.take(self.evidence.positions)


@dataclass(frozen=True)
class ForwardPass:
    """The scores of a batch, with the activations that backpropagation and reranking need."""

    batch: Batch
    candidates: Candidates
    inputs: Array
    hidden: Array
    residual: Array
    strengths: Array  # (evidence row, role)
    cells: Array  # the flat index in `slot_scores` of each strength
    default_scores: Array  # (component, role): the score of a slot that has no evidence
    slot_scores: Array  # (slot, question)
    decomposition_odds: Array  # (decomposition, question)
    odds: Array  # (candidate, question)


@dataclass(frozen=True)
class Network:
    words: Table  # the vocabulary of question characters
    components: Table  # the vocabulary of components
    weights: Weights

    @classmethod
    def create_untrained(
        cls, words: Table, components: Table, width: int, rng: np.random.Generator
    ) -> Self:
        """Create a network that prefers characters sharing rare written parts with the question."""
        weights = {
            "word": np.zeros(((len(words.keys) + 1) * len(_WINDOW), width), np.float32),
            "component": np.zeros((len(components.keys) + 1, width), np.float32),
            "input": initialize_matrix(rng, EVIDENCE_FEATURE_COUNT, width),
            "hidden_bias": np.zeros(width, np.float32),
            "middle": initialize_matrix(rng, width, width),
            "output": np.zeros((width, ROLE_COUNT), np.float32),
            "output_bias": np.full(ROLE_COUNT, -3, np.float32),
            "default_score": np.array([[-1] * ROLE_COUNT, [0] * ROLE_COUNT], np.float32),
            "decomposition": np.zeros(DECOMPOSITION_FEATURE_COUNT, np.float32),
        }
        return cls(words, components, weights)

    def build_batch(self, questions: Questions, evidence: Evidence) -> Batch:
        """Build the network's input: the embedding row indices for a batch of questions.

        They cover each question character with its neighbours, and the graphical parts of
        characters (日 in 明) that `evidence` lists as possibly meant by the question.
        """
        ids = np.column_stack([self.words.get(questions.get_neighbours(s)) for s in _WINDOW])
        word_rows = ids * len(_WINDOW) + np.arange(len(_WINDOW))
        return Batch(questions, evidence, word_rows, self.components.get(evidence.components))

    def forward(
        self, batch: Batch, candidates: Candidates, dropout_mask: Array | float = 1.0
    ) -> ForwardPass:
        """Compute each candidate Chinese character's odds of answering each question in `batch`.

        The result includes the activations for backpropagation. `dropout_mask` scales the word
        embeddings.
        """
        weights, evidence = self.weights, batch.evidence
        inputs = evidence.features.astype(np.float32)
        inputs *= 1 / FEATURE_SCALE
        context = (weights["word"][batch.word_rows] * dropout_mask).sum(1) + weights["hidden_bias"]
        hidden = inputs @ weights["input"]
        hidden += context[evidence.positions]
        hidden += weights["component"][batch.component_rows]
        np.maximum(hidden, 0, out=hidden)
        residual = hidden @ weights["middle"]
        np.maximum(residual, 0, out=residual)
        residual += hidden
        logits = residual @ weights["output"] + weights["output_bias"]
        strengths = np.exp((logits + 4 * evidence.rarities[:, None]).clip(-20, 12))

        intercepts, slopes = weights["default_score"]
        default_scores = np.exp(intercepts + candidates.rarities[:, None] * slopes)
        slot_scores = np.repeat(default_scores.reshape(-1, 1), batch.size, axis=1)
        first_slots = candidates.find_components(evidence.components)[:, None] * ROLE_COUNT
        cells = (first_slots + np.arange(ROLE_COUNT)) * batch.size + batch.question_ids[:, None]
        np.add.at(slot_scores.ravel(), cells.ravel(), strengths.ravel())
        slot_scores[:ROLE_COUNT] = 1  # padding slots, which also received all unusable evidence

        products = slot_scores[candidates.slots[:, 0]]
        products *= np.exp(candidates.features @ weights["decomposition"])[:, None]
        for slots in candidates.slots.T[1:]:
            products *= slot_scores[slots]
        starts, counts = candidates.starts, np.bincount(candidates.candidate_ids)
        odds = products[starts]
        for offset in range(1, counts.max(initial=0)):
            remaining = np.flatnonzero(counts > offset)
            odds[remaining] += products[starts[remaining] + offset]
        activations = (inputs, hidden, residual, strengths, cells, default_scores, slot_scores)
        return ForwardPass(batch, candidates, *activations, products, odds)

    def backward(self, output: ForwardPass, d_log_odds: Array, dropout_mask: Array) -> Weights:
        """Backpropagate the gradient of the answers' log scores; return each weight's gradient."""
        weights, batch, candidates = self.weights, output.batch, output.candidates
        d_products = (d_log_odds / output.odds)[candidates.candidate_ids]
        d_products *= output.decomposition_odds
        cells = np.flatnonzero(np.abs(d_products) > _MIN_GRADIENT / 10)
        (rows, question_ids), d_cells = np.divmod(cells, batch.size), d_products.ravel()[cells]
        d_slots = np.zeros_like(output.slot_scores)
        for slots in candidates.slots.T:
            np.add.at(d_slots.ravel(), slots[rows] * batch.size + question_ids, d_cells)
        d_slots[:ROLE_COUNT] = 0
        d_slots /= output.slot_scores
        d_defaults = d_slots.sum(1).reshape(-1, ROLE_COUNT) * output.default_scores

        d_logits = d_slots.ravel()[output.cells] * output.strengths
        rows = np.flatnonzero(np.abs(d_logits) @ np.ones(ROLE_COUNT, np.float32) > _MIN_GRADIENT)
        d_logits, hidden, residual = d_logits[rows], output.hidden[rows], output.residual[rows]
        d_residual = d_logits @ weights["output"].T
        d_middle = d_residual * (residual > hidden)
        d_hidden = (d_residual + d_middle @ weights["middle"].T) * (hidden > 0)
        d_context = sum_rows(batch.evidence.positions[rows], d_hidden, len(batch.word_rows))
        d_words = (d_context[:, None] * dropout_mask).reshape(-1, hidden.shape[1])
        return {
            "word": sum_rows(batch.word_rows.ravel(), d_words, len(weights["word"])),
            "component": sum_rows(batch.component_rows[rows], d_hidden, len(weights["component"])),
            "input": output.inputs[rows].T @ d_hidden,
            "hidden_bias": d_context.sum(0),
            "middle": hidden.T @ d_middle,
            "output": residual.T @ d_logits,
            "output_bias": d_logits.sum(0),
            "default_score": np.array([d_defaults.sum(0), candidates.rarities @ d_defaults]),
            "decomposition": d_products.sum(1) @ candidates.features,
        }
