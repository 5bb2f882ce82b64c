"""The names of the splits, and the allocation of a sample among groups."""

from collections.abc import Mapping

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")


def allocate_evenly(available: Mapping[str, int], size: int) -> dict[str, int]:
    """Divide a sample size among groups as evenly as possible, capped at each group's size."""
    quotas = {}
    for index, key in enumerate(sorted(available, key=available.__getitem__)):
        quotas[key] = min(available[key], size // (len(available) - index))
        size -= quotas[key]
    return quotas
