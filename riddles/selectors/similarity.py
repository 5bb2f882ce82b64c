"""Lookup of the riddles that have the same or a similar question."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from riddles.models import Distractor, Riddle
from riddles.text.normalization import get_loose_key
from riddles.text.similarity import find_near_duplicates, get_cluster_representatives
from riddlesmith.db.bulk import stream_instances

_DEFERRED_FIELDS = ("received", "search_text", "imported_identity", "batch", "version", "lacking")
# With more riddles than this, a question is an instruction (看图猜一个成语), not a riddle.
MAX_RIDDLES_PER_QUESTION = 25


def load_read_only_riddles(riddles: QuerySet[Riddle], *, with_given: bool = False) -> list[Riddle]:
    """Return a queryset's riddles as a list of partial instances that use little memory.

    The choices that a riddle was imported with are loaded only if `with_given` is set.
    """
    loaded_riddles, shared_empty_list = [], list[Distractor]()
    for riddle in stream_instances(riddles, *_DEFERRED_FIELDS, *([] if with_given else ["given"])):
        distractors = riddle.distractors if with_given else riddle.usable_distractors
        riddle.distractors = distractors or shared_empty_list
        loaded_riddles.append(riddle)
    return loaded_riddles


class QuestionIndex:
    """An in-memory index of riddles by normalized question. Lookups yield only active riddles."""

    def __init__(self, riddles: Iterable[Riddle]) -> None:
        self._keys_by_id: dict[int, str] = {}
        self._groups: dict[str, list[Riddle]] = defaultdict(list)
        for riddle in riddles:
            key = self._keys_by_id[riddle.pk] = get_loose_key(riddle.question)
            if riddle.state == Riddle.State.ACTIVE:
                self._groups[key].append(riddle)
        self._shared_keys = {
            key for key, group in self._groups.items() if len(group) > MAX_RIDDLES_PER_QUESTION
        }
        for key in self._shared_keys:
            del self._groups[key]
        self._similar_keys = find_near_duplicates(self._keys_by_id.values())
        self._representatives = get_cluster_representatives(self._similar_keys)

    def get_family_key(self, riddle: Riddle) -> str:
        """Return a key that is equal for all riddles in one cluster of near-duplicate questions."""
        key = self._keys_by_id[riddle.pk]
        return self._representatives.get(key, key)

    def has_shared_question(self, riddle: Riddle) -> bool:
        """Return whether too many riddles have this question for it to determine an answer."""
        return self._keys_by_id[riddle.pk] in self._shared_keys

    def iter_same_question(self, riddle: Riddle) -> Iterator[Riddle]:
        """Yield the other riddles whose normalized question equals that of `riddle`."""
        return (other for other in self._groups[self._keys_by_id[riddle.pk]] if other is not riddle)

    def iter_similar_questions(self, riddle: Riddle) -> Iterator[Riddle]:
        """Yield the riddles whose question is a near duplicate of that of `riddle`."""
        for key in sorted(self._similar_keys.get(self._keys_by_id[riddle.pk], ())):
            yield from self._groups[key]


def collect_answers(riddles: Iterable[Riddle]) -> tuple[str, ...]:
    """Return the answers and alternative answers of all `riddles`."""
    return tuple(text for riddle in riddles for text in (riddle.answer, *riddle.accepted))
