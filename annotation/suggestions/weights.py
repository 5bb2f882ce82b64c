"""Loading, saving and fitting of the weights of proposal features."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from annotation.suggestions.records import Proposal

BASE_FEATURE = "base"  # The intercept, which every proposal has.

_WEIGHTS_PATH = Path(__file__).with_name("weights.tsv")
_BASE_LOG_PRIOR = -4
_L2_PENALTY = 0.5


@cache
def load_weights() -> dict[str, float]:
    """Load the feature weights that rank distractor suggestions from weights.tsv."""
    rows = (line.split("\t") for line in _WEIGHTS_PATH.read_text(encoding="utf-8").splitlines())
    return {feature: float(weight) for feature, weight in rows}


def save_weights(weights: Mapping[str, float]) -> None:
    """Write the feature weights that rank distractor suggestions to weights.tsv."""
    lines = (f"{feature}\t{weight:.3g}\n" for feature, weight in sorted(weights.items()))
    _WEIGHTS_PATH.write_text("".join(lines), encoding="utf-8")
    load_weights.cache_clear()


def fit_weights(examples: Iterable[tuple[Sequence[Proposal], Collection[str]]]) -> dict[str, float]:
    """Fit a weight per feature name that predicts which suggested distractors annotators use.

    A text is chosen with probability 1 - exp(-score), where the score is the sum over its
    proposals of strength times feature weights. L-BFGS maximises the regularised likelihood.
    """
    import numpy as np
    from scipy.optimize import minimize

    columns = {BASE_FEATURE: 0}
    labels, text_indices, strengths = list[bool](), list[int](), list[float]()
    cells = []  # The (proposal, feature) indices of a sparse design matrix.
    for proposals, chosen_texts in examples:
        indices_by_text: dict[str, int] = {}
        for proposal in proposals:
            if proposal.text not in indices_by_text:
                indices_by_text[proposal.text] = len(labels)
                labels.append(proposal.text in chosen_texts)
            for feature in (BASE_FEATURE, *proposal.features):
                cells.append((len(strengths), columns.setdefault(feature, len(columns))))
            text_indices.append(indices_by_text[proposal.text])
            strengths.append(proposal.strength)
    rows, features = np.array(cells).T
    texts, is_chosen, log_strengths = np.array(text_indices), np.array(labels), np.log(strengths)
    prior = np.r_[_BASE_LOG_PRIOR, np.zeros(len(columns) - 1)]

    def compute_loss_and_gradient(log_weights: Any) -> tuple[float, Any]:
        contributions = np.exp(log_strengths + np.bincount(rows, log_weights[features]))
        scores = np.bincount(texts, contributions).clip(1e-12)
        probabilities, offsets = -np.expm1(-scores), log_weights - prior
        loss = np.where(is_chosen, -np.log(probabilities), scores).sum()
        slopes = np.where(is_chosen, 1 - 1 / probabilities, 1)[texts] * contributions
        gradient = np.bincount(features, slopes[rows]) + _L2_PENALTY * offsets
        return loss + _L2_PENALTY / 2 * offsets @ offsets, gradient

    log_weights = minimize(compute_loss_and_gradient, prior, jac=True, method="L-BFGS-B").x
    return dict(zip(columns, np.exp(log_weights).tolist(), strict=True))
