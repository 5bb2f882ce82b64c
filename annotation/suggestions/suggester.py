"""Ranking of proposals, and filtering by the option checks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from math import prod

from annotation.suggestions import context, edits
from annotation.suggestions.character_index import CharacterIndex
from annotation.suggestions.corpus_index import CorpusIndex
from annotation.suggestions.records import CorpusRiddle, Proposal, Suggestion
from annotation.suggestions.weights import BASE_FEATURE, load_weights
from annotation.suggestions.word_index import WordIndex, load_families
from riddles.checks import CheckSubject, check_options
from riddles.text.distractor_kinds import COUNTER, infer_distractor_kind
from riddles.text.hints import CHARACTER_CLASS, get_hint_class
from riddles.text.lexicon import get_synonyms
from riddles.text.normalization import get_answer_key, is_han
from riddles.text.riddle_types import CHARACTER

# The cost of generating edits is quadratic in the text length.
_MAX_ANSWER_LENGTH = 60
_MAX_QUESTION_LENGTH = 200
_GROUP_DECAY = 0.85
# Inverting a true statement is the only counter-commonsense edit that a rule can detect.
_INVERSION_FEATURES = frozenset(("add-negation", "drop-negation", "exchange-nouns"))


def _is_character_riddle(riddle: CorpusRiddle | CheckSubject) -> bool:
    """Return whether the type or hint asks for one Chinese character, and the answer is one."""
    expects_character = riddle.type == CHARACTER or get_hint_class(riddle.hint) == CHARACTER_CLASS
    return expects_character and len(riddle.answer) == 1 and is_han(riddle.answer)


class Suggester:
    """A generator of distractor suggestions from dictionaries and the riddles of a collection."""

    def __init__(
        self, corpus: Iterable[CorpusRiddle], weights: Mapping[str, float] | None = None
    ) -> None:
        """Index `corpus`. `weights` maps features to factors; the default is weights.tsv."""
        # Sorted, so that the result is independent of the order of the database rows.
        riddles = sorted(set(corpus), key=lambda r: (r.question, r.answer, r.distractors, r.hint))
        character_riddles = list(filter(_is_character_riddle, riddles))
        self._characters = CharacterIndex(riddle.answer for riddle in character_riddles)
        self._distractors_by_character = {
            r.answer: r.distractors for r in reversed(character_riddles) if r.distractors
        }
        self._corpus = CorpusIndex(riddle for riddle in riddles if not _is_character_riddle(riddle))
        self._words = WordIndex(self._corpus.word_counts)
        factors = load_weights() if weights is None else weights
        self._get_weight = cache(
            lambda features: prod(factors.get(name, 1) for name in (BASE_FEATURE, *features))
        )

    def get_vocabulary(self) -> list[str]:
        """List existing options and common Chinese words, sorted, for the embedding search."""
        options = (text for options in self._corpus.option_lists for text in options)
        return sorted({*options, *load_families().siblings, *self._words.iter_common_words()})

    def suggest_distractors(
        self, subject: CheckSubject, limit: int = 10, neighbours: Sequence[str] = ()
    ) -> list[Suggestion]:
        """Return up to `limit` new distractors that pass the automatic checks, best first.

        `neighbours` are the embedding neighbours of the answer, nearest first.
        """
        ranked = iter(self._rank_proposals(self.iter_proposals(subject, neighbours)))
        equivalents = (*subject.synonyms, *get_synonyms(subject.answer), *subject.near_answers)
        excluded_keys = {"", *map(get_answer_key, equivalents)}
        suggestions: list[Suggestion] = []
        while batch := list(islice(ranked, max(limit - len(suggestions), 0))):
            texts = (*subject.distractors, *(proposal.text for proposal in batch))
            findings = check_options(replace(subject, distractors=texts))
            flagged_indices = {finding.match.option_index for finding in findings}
            for index, (text, method, features, *_) in enumerate(batch, len(subject.distractors)):
                if index not in flagged_indices and get_answer_key(text) not in excluded_keys:
                    excluded_keys.add(get_answer_key(text))
                    is_inverted = not _INVERSION_FEATURES.isdisjoint(features)
                    kind = COUNTER if is_inverted else infer_distractor_kind(subject.answer, text)
                    suggestions.append(Suggestion(text, kind, method))
        return suggestions

    def iter_proposals(
        self, subject: CheckSubject, neighbours: Sequence[str] = ()
    ) -> Iterator[Proposal]:
        """Yield all suggestions for a riddle's wrong options, unranked and unfiltered."""
        answer = subject.answer.strip().rstrip("。！!")
        question = subject.question[-_MAX_QUESTION_LENGTH:]
        if _is_character_riddle(subject):
            yield from self._propose_characters(subject, neighbours)
        elif answer:
            if len(answer) <= _MAX_ANSWER_LENGTH:
                yield from edits.propose_replacements(answer, question, self._corpus, self._words)
                yield from edits.propose_structural_edits(answer)
            yield from context.propose_from_question(answer, question)
            yield from context.propose_from_category(answer, question, subject.hint, self._words)
            yield from context.propose_from_corpus(answer, question, subject.hint, self._corpus)
            yield from context.propose_from_embeddings(answer, neighbours)

    def _propose_characters(
        self, subject: CheckSubject, neighbours: Sequence[str]
    ) -> Iterator[Proposal]:
        """Propose distractors for a riddle whose answer is one Chinese character.

        They are similar-looking characters, distractors of riddles with the same answer,
        `neighbours` (the nearest by embedding) and, as a last resort, a fallback list.
        """
        # These strengths are not fitted, because published character riddles have sampled options.
        for method, texts, strength in (
            ("shape", self._characters.find_similar(subject.answer, subject.question), 1.0),
            ("similar", self._distractors_by_character.get(subject.answer, ()), 0.6),
            ("embedding", neighbours, 0.4),
            ("similar", self._characters.fallbacks, 0.01),
        ):
            for rank, text in enumerate(text for text in texts if len(text) == 1):
                yield Proposal(text, method, (), strength * 4 / (4 + rank))

    def _rank_proposals(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        """Keep the best proposal per distractor text, and sort by descending total score."""
        totals: dict[str, float] = {}
        best: dict[str, tuple[float, Proposal]] = {}
        for proposal in proposals:
            text, score = proposal.text, proposal.strength * self._get_weight(proposal.features)
            totals[text] = totals.get(text, 0) + score
            if text not in best or score > best[text][0]:
                best[text] = score, proposal
        # The proposals of a group succeed or fail together, so each further one is discounted.
        group_counts: Counter[str] = Counter()
        for text in sorted(totals, key=lambda text: -totals[text]):
            group = best[text][1].group or best[text][1].method
            totals[text] *= _GROUP_DECAY ** group_counts[group]
            group_counts[group] += 1
        return [best[text][1] for text in sorted(totals, key=lambda text: -totals[text])]
