"""Inter-annotator agreement."""

import krippendorff
import numpy as np
from numpy.typing import NDArray


def compute_krippendorff_alpha(rating_counts: NDArray[np.int64]) -> tuple[float | None, int]:
    """Return nominal Krippendorff's alpha and the number of items rated more than once.

    `rating_counts` has shape `(item_count, value_count)`. Alpha is None if it is undefined: no
    item was rated twice, or all ratings of such items are equal.
    """
    paired = rating_counts[rating_counts.sum(1) > 1]
    if np.count_nonzero(paired.sum(0)) < 2:
        return None, len(paired)
    alpha = krippendorff.alpha(value_counts=paired, level_of_measurement="nominal")
    return float(alpha), len(paired)
