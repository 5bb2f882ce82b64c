import numpy as np
import pytest

from annotation.selectors.agreement import compute_krippendorff_alpha


def test_alpha_matches_worked_example_and_ignores_single_ratings():
    # Ten paired ratings, four of them positive, and two disagreements: 1 - (10 - 1) * 2 / (4 * 6).
    rating_counts = np.array([[0, 2], [1, 1], [1, 1], [2, 0], [2, 0], [0, 1]])
    assert compute_krippendorff_alpha(rating_counts) == (pytest.approx(0.25), 5)


def test_alpha_is_undefined_without_variation():
    assert compute_krippendorff_alpha(np.array([[2, 0], [2, 0], [0, 1]])) == (None, 2)
    assert compute_krippendorff_alpha(np.empty((0, 2), int)) == (None, 0)
