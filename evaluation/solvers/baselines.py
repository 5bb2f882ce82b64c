"""Heuristic baselines. An accuracy above chance reveals a leak in the benchmark."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import override

from evaluation.solvers.base import Examples, Problem, Solver, SolverContext, SolverOutput
from riddles.text.normalization import compute_digest, get_answer_key, get_loose_key


class HeuristicBaseline(Solver):
    @abstractmethod
    def score_choice(self, problem: Problem, choice: str, seed: int) -> float:
        """Return the heuristic's score for one choice; the highest score is the prediction."""

    @override
    def score(self, problems: Sequence[Problem], context: SolverContext) -> Iterator[SolverOutput]:
        """Yield the scores of each problem's choices, calling `score_choice` on each one."""
        for problem in problems:
            scores = (self.score_choice(problem, text, context.seed) for text in problem.choices)
            yield SolverOutput(tuple(scores))


class RandomBaseline(HeuristicBaseline):
    @override
    def score_choice(self, problem: Problem, choice: str, seed: int) -> float:
        """Return a pseudorandom score from 0 to 1, hashed from the seed, problem id and choice."""
        return int(compute_digest("random", seed, problem.id, choice), 16) / 2**64


class FrequencyBaseline(HeuristicBaseline):
    def __init__(self) -> None:
        self.answer_counts: Counter[str] = Counter()

    @override
    def fit(self, train: Examples, validation: Examples, context: SolverContext) -> None:
        """Count how often each answer occurs in the training examples."""
        self.answer_counts = Counter(get_answer_key(example.answer) for example in train)

    @override
    def score_choice(self, problem: Problem, choice: str, seed: int) -> float:
        """Return the number of training examples whose answer is `choice`."""
        return self.answer_counts[get_answer_key(choice)]


class LongestBaseline(HeuristicBaseline):
    @override
    def score_choice(self, problem: Problem, choice: str, seed: int) -> float:
        """Return the length of `choice` in characters as its score."""
        return len(choice)


class OverlapBaseline(HeuristicBaseline):
    @override
    def score_choice(self, problem: Problem, choice: str, seed: int) -> float:
        """Return the number of distinct characters that `choice` shares with the question."""
        return len(set(get_loose_key(choice)) & set(get_loose_key(problem.question)))
