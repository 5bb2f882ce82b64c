"""The trained model, and inference on one question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evaluation.solvers.glyph.associations import Associations
from evaluation.solvers.glyph.decomposition import ROLE_COUNT, Candidates, CharacterStructure
from evaluation.solvers.glyph.dictionary import Dictionary
from evaluation.solvers.glyph.evidence import collect_evidence
from evaluation.solvers.glyph.network import Batch, ForwardPass, Network
from evaluation.solvers.glyph.questions import SEPARATOR, Questions, normalize_text
from evaluation.solvers.glyph.reranker import (
    Pairs,
    Reranker,
    RerankerOutput,
    compute_reranker_features,
)
from evaluation.solvers.glyph.tables import Array, Table, encode_text

_RERANKED_COUNT = 150  # All other candidates get the lowest correction of these.


@dataclass(frozen=True)
class Reason:
    """A part of the question, and the component of the answer that it denotes."""

    words: str
    component: str


@dataclass(frozen=True)
class Options:
    """The answers to score. An answer of several characters gets the mean of their scores."""

    candidates: Candidates
    # One entry for each character of each answer:
    option_ids: Array
    candidate_ids: Array

    @classmethod
    def from_answers(cls, answers: Sequence[str], structure: CharacterStructure) -> Self:
        """Index the distinct characters of `answers` and the ways to split them into parts."""
        texts = [normalize_text(answer).replace(SEPARATOR, "") or SEPARATOR for answer in answers]
        characters, candidate_ids = np.unique(encode_text("".join(texts)), return_inverse=True)
        option_ids = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        return cls(Candidates.from_characters(characters, structure), option_ids, candidate_ids)

    def compute_means(self, candidate_values: Array) -> Array:
        """Average per-character values over the characters of each multiple-choice option."""
        sums = np.bincount(self.option_ids, candidate_values[self.candidate_ids])
        return sums / np.bincount(self.option_ids)


@dataclass(frozen=True)
class Prediction:
    """The scores of some options for one question, with the activations that explain them."""

    question: str
    options: Options
    scores: Array
    output: ForwardPass
    reranked: RerankerOutput

    def list_top_options(self, top_k: int) -> list[int]:
        """Return the indices of the `top_k` highest-scoring options, best first."""
        return list(map(int, np.argsort(-self.scores, kind="stable")[: max(top_k, 0)]))

    def _find_best_decomposition(self, candidate_id: int) -> int:
        """Return the index of a candidate character's most likely decomposition into components."""
        is_match = self.options.candidates.candidate_ids == candidate_id
        rows = self.reranked.features.decomposition_ids
        if is_match[rows].any():
            return int(rows[(self.reranked.hypothesis_factors * is_match[rows]).argmax()])
        return int((self.output.decomposition_odds[:, 0] * is_match).argmax())

    def explain_option(self, option_id: int) -> tuple[Reason, ...]:
        """Pair each part (日 in 明) of an option's characters with the words that denote it.

        The parts are those of each character's most likely decomposition.
        """
        output, evidence, reasons = self.output, self.output.batch.evidence, []
        for candidate_id in self.options.candidate_ids[self.options.option_ids == option_id]:
            slots = self.options.candidates.slots[self._find_best_decomposition(candidate_id)]
            for slot in slots[slots > 0]:
                strengths = np.where(output.cells == slot, output.strengths, 0).sum(1)
                if strengths.max(initial=0) > output.default_scores[divmod(slot, ROLE_COUNT)]:
                    start = evidence.positions[row := strengths.argmax()]
                    words = self.question[start : start + evidence.spans[row]].strip(SEPARATOR)
                    reasons.append(Reason(words, chr(evidence.components[row])))
        # chaizi encodes a few parts in the Private Use Area, which fonts do not display.
        return tuple(r for r in dict.fromkeys(reasons) if r.words and r.component.isprintable())


@dataclass(frozen=True)
class Model:
    structure: CharacterStructure
    dictionary: Dictionary
    associations: Associations
    network: Network
    reranker: Reranker
    answer_counts: Table  # character -> the number of training riddles with that answer

    def build_batch(self, texts: Sequence[str]) -> Batch:
        """Encode questions as network input, with the character parts that each word hints at."""
        questions = Questions.from_texts(texts, self.structure)
        evidence = collect_evidence(questions, self.structure, self.dictionary, self.associations)
        return self.network.build_batch(questions, evidence)

    def get_log_frequencies(self, candidates: Candidates) -> Array:
        """Return log(1 + count) of each candidate character among the training answers."""
        characters = self.structure.to_simplified(candidates.characters)
        return np.asarray(np.log1p(self.answer_counts.get(characters)))

    def rerank_pairs(self, output: ForwardPass, pairs: Pairs) -> RerankerOutput:
        """Compute a multiplier for each (question, candidate) pair's odds in `output`."""
        features = compute_reranker_features(output, pairs, self.structure, self.dictionary)
        return self.reranker.forward(features)

    def score_options(self, question: str, options: Options, frequency_weight: float) -> Prediction:
        """Score `options` for one question; batching would make rounding depend on the others.

        The score sums the main network's log-odds, the option's log frequency as an answer
        times `frequency_weight`, and the reranker's correction of the best candidates.
        """
        text = normalize_text(question) or SEPARATOR
        output = self.network.forward(self.build_batch([text]), options.candidates)
        scores = np.log(output.odds[:, 0].astype(np.float64))
        scores += frequency_weight * self.get_log_frequencies(options.candidates)
        top = np.argsort(-scores, kind="stable")[:_RERANKED_COUNT]
        reranked = self.rerank_pairs(output, (np.zeros_like(top), top))
        corrections = np.full(len(scores), np.log(reranked.pair_factors.min()))
        corrections[top] = np.log(reranked.pair_factors)
        # Rounding makes indistinguishable options tie exactly, whatever their matrix rows.
        scores = options.compute_means(scores + corrections).round(4)
        return Prediction(text, options, scores, output, reranked)
