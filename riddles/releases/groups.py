"""Groups of riddles that must share a split: near-duplicate questions, and rewordings."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from riddles.models import Riddle
from riddles.selectors.similarity import QuestionIndex, collect_answers
from riddles.text.rewordings import find_rewording_clusters


def group_riddles(riddles: Sequence[Riddle], questions: QuestionIndex) -> list[tuple[str, int]]:
    """Group riddles with similar or reworded questions, which must share a split.

    Return each riddle's group name and the id of its cluster of rewordings. The name is the
    group's smallest question key, whatever the order of `riddles`.
    """
    clusters = find_rewording_clusters(
        [riddle.question for riddle in riddles], [collect_answers([riddle]) for riddle in riddles]
    )
    family_keys = list(map(questions.get_family_key, riddles))
    names = sorted(set(family_keys))
    node_by_name = {name: node for node, name in enumerate(names)}
    nodes = np.array([node_by_name[key] for key in family_keys], np.intp)
    edges = coo_array((np.ones(len(nodes)), (nodes, nodes[clusters])), (len(names), len(names)))
    _count, components = connected_components(edges, directed=False)
    _labels, first_nodes = np.unique(components, return_index=True)
    group_nodes = first_nodes[components[nodes]]
    return [(names[node], cluster) for node, cluster in zip(group_nodes, clusters, strict=True)]
