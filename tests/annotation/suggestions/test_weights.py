from math import exp

import pytest

from annotation.suggestions.records import Proposal
from annotation.suggestions.weights import BASE_FEATURE, fit_weights

PROPOSALS = [Proposal("甲", "swap", ("frequent",)), Proposal("乙", "swap", ("rare",))]


def test_fit_weights_favours_feature_of_chosen_texts():
    weights = fit_weights([(PROPOSALS, {"甲"})] * 20)
    assert weights["frequent"] > 1 > weights["rare"]


def test_fit_weights_recovers_selection_rates():
    choices = [{"甲", "乙"}] * 100 + [{"甲"}] * 500 + [set()] * 400
    weights = fit_weights((PROPOSALS, chosen_texts) for chosen_texts in choices)
    rates = [1 - exp(-weights[BASE_FEATURE] * weights[name]) for name in ("frequent", "rare")]
    assert rates == pytest.approx([0.6, 0.1], abs=0.005)
