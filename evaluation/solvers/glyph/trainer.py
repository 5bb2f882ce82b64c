"""Training of both networks on questions and answers, and model selection by validation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np

from evaluation.solvers.base import Examples, SolverContext
from evaluation.solvers.glyph.associations import count_associations
from evaluation.solvers.glyph.decomposition import PART, Candidates, load_character_structure
from evaluation.solvers.glyph.dictionary import load_dictionary
from evaluation.solvers.glyph.model import Model, Options
from evaluation.solvers.glyph.network import Adam, Batch, Network, build_vocabulary, compute_softmax
from evaluation.solvers.glyph.questions import SEPARATOR, Questions, normalize_text
from evaluation.solvers.glyph.reranker import Reranker, RerankerFeatures, compute_reranker_features
from evaluation.solvers.glyph.settings import GlyphSettings
from evaluation.solvers.glyph.tables import Array, Table, encode_text, pack_keys, unpack_keys

_FOLD_COUNT = 8
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 32, 96
_NEGATIVE_COUNT = 600
_DROPOUT = 0.3
_WEIGHT_DECAY = {"word": 4.0, "component": 10.0, "input": 0.01, "middle": 0.01}
_RERANKER_NEGATIVE_COUNT = 12
_RERANKER_WIDTH = 128
_RERANKER_RATE = 0.005
_RERANKER_DECAY = {"input": 0.3, "output": 0.3}
_LOG_INTERVAL_STEPS = 20
_MAX_EXAMPLES = 2000  # for validation
_MAX_RANKED_EXAMPLES = 300  # Ranking all answers is slow, and one weight needs little data.
_SCORING_SIZE = 64  # validation examples in a batch
_FREQUENCY_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)


def _filter_examples(examples: Examples) -> tuple[list[str], Array]:
    """Return the questions whose answer is one character, and those answers' code points."""
    pairs = [(normalize_text(e.problem.question), normalize_text(e.answer)) for e in examples]
    pairs = [(question, answer) for question, answer in pairs if question and len(answer) == 1]
    return [question for question, _ in pairs], encode_text("".join(answer for _, answer in pairs))


class Trainer:
    def __init__(self, examples: Examples, settings: GlyphSettings, context: SolverContext) -> None:
        self.settings, self.context = settings, context
        self.rng = np.random.default_rng(context.seed % 2**63)
        texts, self.answers = _filter_examples(examples)
        # Folds are grouped by answer, or the network would learn to rely on memorized answers.
        distinct_answers, answer_ids = np.unique(self.answers, return_inverse=True)
        folds = self.rng.permutation(len(distinct_answers))[answer_ids] % _FOLD_COUNT
        # A small training set needs small batches, to have enough steps in an epoch.
        size = min(max(len(texts) // 100, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
        fold_rows = [self.rng.permutation(np.flatnonzero(folds == f)) for f in range(_FOLD_COUNT)]
        fold_batches = [list(map(list, batched(rows, size))) for rows in fold_rows]
        # Each network takes one pass to compute its features, and one for each epoch.
        pass_count = 2 + settings.epochs + settings.review_epochs
        self.step, self.total_steps = 0, sum(map(len, fold_batches)) * pass_count
        self.losses: list[float] = []
        context.report_progress("train", 0, self.total_steps)

        structure, dictionary = load_character_structure(), load_dictionary()
        questions = Questions.from_texts(texts, structure)
        words = build_vocabulary(questions.simplified, 5)
        components = build_vocabulary(structure.parts.find_rows(self.answers)[1][:, PART], 30)
        network = Network.create_untrained(words, components, settings.width, self.rng)
        reranker = Reranker.create_untrained(_RERANKER_WIDTH, self.rng)
        masks = [folds >= 0, *(folds != fold for fold in range(_FOLD_COUNT))]
        counts = count_associations(questions, self.answers, structure, masks)
        frequencies = Table.count_keys(structure.to_simplified(self.answers))
        self.model = Model(structure, dictionary, next(counts), network, reranker, frequencies)
        self.batches: list[tuple[Batch, Array]] = []  # with their answers
        for batch_rows, associations in zip(fold_batches, counts, strict=True):
            # A fold's evidence uses the other folds' counts, as that of an unseen riddle will.
            fold_model = replace(self.model, associations=associations)
            for rows in batch_rows:
                batch = fold_model.build_batch([texts[row] for row in rows])
                self.batches.append((batch, self.answers[rows]))
                self._report_step()

    def _report_step(self, loss: float | None = None) -> None:
        """Report one more training step, and periodically log the mean of the recent losses."""
        self.step += 1
        self.context.report_progress("train", self.step, self.total_steps)
        if loss is not None:
            self.losses.append(loss)
            if len(self.losses) % min(_LOG_INTERVAL_STEPS, len(self.batches)) == 0:
                mean_loss = float(np.mean(self.losses[-_LOG_INTERVAL_STEPS:]))
                self.context.log_metrics(step=len(self.losses), loss=mean_loss)

    def _train_batch(self, batch: Batch, answers: Array, optimizer: Adam) -> float:
        """Update the network's weights on one batch, and return the mean cross-entropy loss.

        The softmax covers the batch's answer characters and a random sample of training answers.
        """
        # Negatives follow the answer distribution, so that the network cannot learn frequency.
        sample = np.r_[answers, self.rng.choice(self.answers, _NEGATIVE_COUNT)]
        characters, indices, counts = np.unique(sample, return_inverse=True, return_counts=True)
        is_kept = self.rng.random((*batch.word_rows.shape, 1)) > _DROPOUT
        dropout_mask = (is_kept / (1 - _DROPOUT)).astype(np.float32)
        candidates = Candidates.from_characters(characters, self.model.structure)
        output = self.model.network.forward(batch, candidates, dropout_mask)
        errors = output.odds * counts[:, None].astype(np.float32)
        errors /= errors.sum(0)
        targets = (indices[: batch.size], np.arange(batch.size))
        loss = -np.log(errors[targets] + 1e-12).mean()
        errors[targets] -= 1
        gradients = self.model.network.backward(output, errors, dropout_mask)
        optimizer.update_weights(gradients, batch.size)
        return float(loss)

    def train_network(self) -> Iterator[Model]:
        """Train the main network, not the reranker; yield a model copy after each epoch."""
        network, steps = self.model.network, self.settings.epochs * len(self.batches)
        optimizer = Adam(network.weights, self.settings.learning_rate, steps, _WEIGHT_DECAY)
        for _ in range(self.settings.epochs):
            for index in self.rng.permutation(len(self.batches)):
                self._report_step(self._train_batch(*self.batches[index], optimizer))
            weights = {name: value.copy() for name, value in network.weights.items()}
            yield replace(self.model, network=replace(network, weights=weights))

    def _iter_reranker_batches(self, model: Model) -> Iterator[tuple[RerankerFeatures, Array]]:
        """Yield reranker training batches of each riddle's answer and sampled distractors.

        Distractors are sampled in proportion to their odds (main network score times training
        answer count), and each is weighted by an equal share of their total odds.

        Yields:
            The features, and log-odds with shape `(question, candidate)`, the answer first.
        """
        characters, counts = np.unique(self.answers, return_counts=True)
        candidates = Candidates.from_characters(characters, model.structure)
        size = _RERANKER_NEGATIVE_COUNT
        for batch, answers in self.batches if len(characters) > 1 else ():
            output = model.network.forward(batch, candidates)
            rows, answer_ids = np.arange(batch.size), characters.searchsorted(answers)
            odds = output.odds.T * counts.astype(np.float64)
            answer_odds = odds[rows, answer_ids]
            odds[rows, answer_ids] = 0
            quantiles = (self.rng.random((batch.size, 1)) + np.arange(size)) / size
            negative_ids = [
                cumulative.searchsorted(row * cumulative[-1], "right")
                for cumulative, row in zip(odds.cumsum(1), quantiles, strict=True)
            ]
            pairs = np.repeat(rows, size + 1), np.column_stack([answer_ids, negative_ids]).ravel()
            features = compute_reranker_features(output, pairs, model.structure, model.dictionary)
            self._report_step()
            yield features, np.log(np.column_stack([answer_odds, *[odds.sum(1) / size] * size]))

    def train_reranker(self, model: Model) -> None:
        """Train the second network, which corrects the main network's answer scores, in place."""
        batches = list(self._iter_reranker_batches(model))
        reranker, epochs = model.reranker, self.settings.review_epochs
        optimizer = Adam(reranker.weights, _RERANKER_RATE, epochs * len(batches), _RERANKER_DECAY)
        for _ in range(epochs):
            for index in self.rng.permutation(len(batches)):
                features, log_odds = batches[index]
                output = reranker.forward(features)
                corrections = np.log(output.pair_factors).reshape(log_odds.shape)
                errors = compute_softmax(log_odds + corrections)
                errors[:, 0] -= 1
                optimizer.update_weights(reranker.backward(output, errors.ravel()), len(errors))
                self._report_step()
        self.context.report_progress("train", self.total_steps, self.total_steps)


@dataclass(frozen=True)
class Selection:
    """The hyperparameters that validation selected."""

    epoch: int
    # Weights of an answer's log frequency in training, among choices and in open ranking:
    choice_frequency: float = 0.0
    open_frequency: float = 0.0


@dataclass(frozen=True)
class _ScoredExample:
    scores: Array
    log_frequencies: Array
    label: int

    def compute_loss(self, frequency_weight: float = 0.0) -> float:
        """Return the cross-entropy after adding `frequency_weight` times log answer frequency."""
        probabilities = compute_softmax(self.scores + frequency_weight * self.log_frequencies)
        return float(-np.log(probabilities[self.label] + 1e-12))

    def compute_credit(self) -> float:
        """Return the probability of a correct prediction if top-score ties are broken randomly."""
        is_best = self.scores == self.scores.max()
        return float(is_best[self.label] / is_best.sum())


class _ValidationBatch:
    """Examples that are scored together. Training does not change their cached evidence."""

    def __init__(self, examples: Examples, model: Model) -> None:
        self.labels, problems = [e.label for e in examples], [e.problem for e in examples]
        self.batch = model.build_batch([normalize_text(p.question) or SEPARATOR for p in problems])
        choices = [choice for problem in problems for choice in problem.choices]
        self.options = Options.from_answers(choices, model.structure)
        self.choice_counts = [len(problem.choices) for problem in problems]

    def score_examples(self, model: Model) -> Iterator[_ScoredExample]:
        """Score the choices of each validation riddle with `model`; return a record per riddle.

        A record holds each choice's final log-odds, each choice's log frequency among the
        training answers, and the index of the correct choice.
        """
        options, ends = self.options, np.cumsum(self.choice_counts)[:-1]
        question_ids = np.repeat(np.arange(self.batch.size), self.choice_counts)[options.option_ids]
        keys = pack_keys(question_ids, options.candidate_ids)
        keys, pair_ids = np.unique(keys, return_inverse=True)
        question_ids, candidate_ids = pairs = unpack_keys(keys)
        output = model.network.forward(self.batch, options.candidates)
        factors = model.rerank_pairs(output, pairs).pair_factors
        log_odds = np.log(output.odds[candidate_ids, question_ids] * factors)
        scores = replace(options, candidate_ids=pair_ids).compute_means(log_odds)
        frequencies = options.compute_means(model.get_log_frequencies(options.candidates))
        columns = np.split(scores, ends), np.split(frequencies, ends), self.labels
        return map(_ScoredExample, *columns, strict=True)


def _select_frequency_weight(examples: Sequence[_ScoredExample], default: float) -> float:
    """Select the score weight of an answer's log training frequency, by validation loss.

    Return `default` unless the best weight improves on it by three standard errors.
    """
    if len(examples) < 2:
        return default
    losses = {w: np.array([e.compute_loss(w) for e in examples]) for w in _FREQUENCY_WEIGHTS}
    best = min(losses, key=lambda weight: losses[weight].mean())
    gains = losses[default] - losses[best]
    return best if gains.mean() > 3 * gains.std(ddof=1) / len(gains) ** 0.5 else default


class Validator:
    def __init__(self, examples: Examples, model: Model, context: SolverContext) -> None:
        self.context, self.examples = context, examples[:: 1 + len(examples) // _MAX_EXAMPLES]
        batches = batched((e for e in self.examples if len(e.problem.choices) > 1), _SCORING_SIZE)
        self.batches = [_ValidationBatch(batch, model) for batch in batches]

    def _evaluate_model(self, model: Model, epoch: int) -> list[_ScoredExample]:
        """Score the validation examples with `model`, log the accuracy, and return the scores."""
        examples = [example for batch in self.batches for example in batch.score_examples(model)]
        if examples:
            accuracy = sum(example.compute_credit() for example in examples) / len(examples)
            self.context.log_metrics(epoch=epoch, accuracy=accuracy)
        return examples

    def select_epoch(self, models: Iterable[Model]) -> tuple[Model, int]:
        """Return the model with the lowest loss, the last one on a tie, and its 1-based epoch."""
        min_loss = np.inf
        for epoch, model in enumerate(models, 1):
            loss = sum(example.compute_loss() for example in self._evaluate_model(model, epoch))
            if epoch == 1 or loss <= min_loss:
                min_loss, best = loss, (model, epoch)
        return best

    def select_choice_weight(self, model: Model, epoch: int) -> float:
        """Select how much multiple-choice scores favour answers that are frequent in training.

        The weight is 0 unless another value lowers the validation loss.
        """
        return _select_frequency_weight(self._evaluate_model(model, epoch), default=0.0)

    def select_open_weight(self, model: Model) -> float:
        """Select how much to favour frequent training answers when solving without choices."""
        answers = sorted({*(e.answer for e in self.examples), *map(chr, model.answer_counts.keys)})
        examples = []
        if sample := self.examples[:: 1 + len(self.examples) // _MAX_RANKED_EXAMPLES]:
            options = Options.from_answers(answers, model.structure)
            frequencies = options.compute_means(model.get_log_frequencies(options.candidates))
            for example in sample:
                scores = model.score_options(example.problem.question, options, 0.0).scores
                examples.append(_ScoredExample(scores, frequencies, answers.index(example.answer)))
        return _select_frequency_weight(examples, default=0.75)
