"""Detection of near-duplicate questions by edit distance, without comparing all pairs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

MIN_SIMILARITY = 0.8
_SCORE_CUTOFF = MIN_SIMILARITY - 1e-6
_MIN_KEY_LENGTH = 5
# A larger bucket or cluster indicates a question template, not rewordings of one riddle.
_MAX_BUCKET_SIZE = 100
_MAX_CLUSTER_SIZE = 25
_NUMBERS = re.compile(r"\d+")


def find_near_duplicates(keys: Iterable[str]) -> dict[str, set[str]]:
    """Map each normalized question to the others within an edit distance of 20% of its length."""
    graph: dict[str, set[str]] = defaultdict(set)
    for left, right in _iter_pairs(sorted({key for key in keys if len(key) >= _MIN_KEY_LENGTH})):
        graph[left].add(right)
        graph[right].add(left)
    return {key: graph[key] for cluster in _iter_clusters(graph) for key in cluster}


def are_near_duplicates(left: str, right: str) -> bool:
    """Return whether two normalized questions have a small edit distance and equal numbers."""
    return (
        Levenshtein.normalized_similarity(left, right) >= _SCORE_CUTOFF
        and min(len(left), len(right)) >= _MIN_KEY_LENGTH
        and _NUMBERS.findall(left) == _NUMBERS.findall(right)
    )


def get_cluster_representatives(graph: dict[str, set[str]]) -> dict[str, str]:
    """Map each question to the first-sorting one in its component of the near-duplicate `graph`."""
    return {key: min(cluster) for cluster in _iter_clusters(graph) for key in cluster}


def get_bigrams(text: str) -> set[str]:
    """Return the set of two-character substrings of `text`."""
    return {text[index : index + 2] for index in range(len(text) - 1)}


def _iter_clusters(graph: dict[str, set[str]]) -> Iterator[set[str]]:
    """Yield each connected component of the near-duplicate `graph` within `_MAX_CLUSTER_SIZE`."""
    visited: set[str] = set()
    for start in graph:
        if start in visited:
            continue
        cluster, frontier = {start}, [start]
        while frontier:
            new_keys = graph[frontier.pop()] - cluster
            cluster |= new_keys
            frontier += new_keys
        visited |= cluster
        if len(cluster) <= _MAX_CLUSTER_SIZE:
            yield cluster


def _iter_pairs(keys: list[str]) -> Iterator[tuple[str, str]]:
    """Yield pairs of near-duplicate questions, comparing only those that share a rare bigram."""
    frequencies = Counter(bigram for key in keys for bigram in get_bigrams(key))
    buckets: dict[str, list[str]] = defaultdict(list)
    for key in keys:
        # An edit removes at most two bigrams, so keys within d edits share one of the 2d+1 rarest.
        max_edits = len(key) // 4
        rarest_first = sorted((frequencies[bigram], bigram) for bigram in get_bigrams(key))
        for frequency, bigram in rarest_first[: 2 * max_edits + 1]:
            if frequency > 1:
                buckets[bigram].append(key)
    find_matches = partial(process.extract, scorer=Levenshtein.normalized_similarity, limit=None)
    for bucket in buckets.values():
        for index, key in enumerate(bucket[:-1] if len(bucket) <= _MAX_BUCKET_SIZE else (), 1):
            matches = find_matches(key, bucket[index:], score_cutoff=_SCORE_CUTOFF)
            yield from ((key, other) for other, _, _ in matches if are_near_duplicates(key, other))
