"""A learnable dataset for tiny encoders, and helpers that train on it."""

import random
from dataclasses import dataclass

from evaluation.solvers.base import Example, Problem, SolverContext
from evaluation.solvers.encoder.inference import compute_expected_accuracy
from evaluation.solvers.encoder.settings import EncoderSettings
from evaluation.solvers.encoder.solver import EncoderSolver


def generate_examples(count, seed):
    """Return examples whose answer is an animal, among 1 to 9 numerals."""
    rng = random.Random(seed)
    examples = []
    for index in range(count):
        choices = rng.sample("一二三四五六七八九十", rng.randint(1, 9))
        label = rng.randint(0, len(choices))
        choices.insert(label, rng.choice("马牛羊"))
        question = "".join(rng.choices("春夏秋冬", k=rng.randint(2, 8)))
        examples.append(Example(Problem(str(index), "teaser", question, "", (*choices,)), label))
    return examples


TRAIN = generate_examples(32, seed=0)
VALIDATION = generate_examples(8, seed=1)
TEST = generate_examples(12, seed=2)


class Interrupted(Exception):
    pass


@dataclass
class InterruptingContext(SolverContext):
    interrupt_at: tuple[str, int] = ("train", 0)  # stage and progress

    def report_progress(self, stage, done, total):
        if (stage, done) == self.interrupt_at:
            raise Interrupted


def load_encoder(model, hardware=None, **settings):
    """Return an untrained solver in evaluation mode, by default on the CPU in float32."""
    solver = _build_solver(model, hardware, settings)
    solver.load_model(SolverContext())
    solver.scorer.model.eval()
    return solver


def train_and_score(model, context=None, validation=VALIDATION, hardware=None, **settings):
    """Train on TRAIN, and return the scores of TEST and the solver's metadata."""
    context = context or SolverContext()
    solver = _build_solver(model, hardware, {"learning_rate": 3e-3, "batch_size": 8} | settings)
    solver.fit(TRAIN, validation, context)
    outputs = solver.score([example.problem for example in TEST], context)
    return [output.scores for output in outputs], solver.get_metadata()


def score_problems(solver, problems):
    return [output.scores for output in solver.score(problems, SolverContext())]


def compute_test_accuracy(scores):
    return compute_expected_accuracy(scores, [example.label for example in TEST])


def _build_solver(model, hardware, settings):
    settings = EncoderSettings(**{"device": "cpu", "mixed_precision": False} | settings)
    return EncoderSolver(str(model), settings, hardware)
