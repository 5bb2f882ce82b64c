"""Proposals from the question, from similar riddles and from embedding neighbours."""

import re
from collections.abc import Iterator, Sequence

from annotation.suggestions.corpus_index import CorpusIndex
from annotation.suggestions.edits import NUMBER
from annotation.suggestions.records import Proposal, get_rank_strength
from annotation.suggestions.word_index import WordIndex, load_families, split_words, tag_words
from riddles.text.hints import get_hint_class
from riddles.text.normalization import get_answer_key, get_loose_key

_CONJUNCTIONS = frozenset(("还是", "或", "或者", "和", "与", "跟", "、"))
_HOW_MANY = re.compile("(?:几|多少)(分钟|小时|[个只条天次年岁根种步])")
_WHICH_NOUN = re.compile(r"(?:什么样的|什么|哪一?[种个]|啥)[“\"]?(\w+)")


def _get_length_feature(answer: str) -> str:
    """Return the answer's length class for ranking: "short" (1-3 characters), "four" or "long"."""
    size = "short" if len(answer) <= 3 else "four" if len(answer) == 4 else "long"
    return f"answer-length:{size}"


def _get_gap_feature(answer: str, text: str) -> str:
    """Return the ranking feature "length-gap:N", where N is the length difference, at most 3."""
    return f"length-gap:{min(abs(len(answer) - len(text)), 3)}"


def propose_from_question(answer: str, question: str) -> Iterator[Proposal]:
    """Propose distractors derived from the words and numbers in `question`.

    These are words next to a conjunction such as "or", nouns and words of the same category,
    small counts if it asks "how many", and `answer` with a number from the question.
    """
    length_feature, words = _get_length_feature(answer), split_words(question)
    for index, (word, tag) in enumerate(tag_words(question)):
        conjunctions = _CONJUNCTIONS.intersection(words[max(index - 1, 0) : index + 2])
        if conjunctions and tag not in "xuycp" and word not in _CONJUNCTIONS:
            feature = "question-either-or" if "还是" in conjunctions else "question-listed"
            yield Proposal(word, "question", (feature, length_feature))
        if tag == "n" and word != "东西":
            features = ("question-noun", length_feature, _get_gap_feature(answer, word))
            yield Proposal(word, "question", features)
            for sibling, strength in load_families().siblings.get(word, {}).items():
                yield Proposal(sibling, "sibling", ("question-sibling", length_feature), strength)
    if not NUMBER.match(answer):  # A trick answer to "how many" needs numeric distractors.
        for unit in _HOW_MANY.findall(question):
            for rank, count in enumerate("一两三四五"):
                strength = get_rank_strength(rank)
                yield Proposal(count + unit, "number", ("asked-count",), strength, "count")
    if match := NUMBER.search(answer):
        for number in dict.fromkeys(NUMBER.findall(question)):
            text = answer[: match.start()] + number + answer[match.end() :]
            yield Proposal(text, "question", ("question-number", length_feature))


def propose_from_category(
    answer: str, question: str, hint: str, words: WordIndex
) -> Iterator[Proposal]:
    """Propose as distractors the members of the category that the question or hint names.

    For example, propose kinds of fish for 什么鱼不是鱼.
    """
    length_feature = _get_length_feature(answer)
    nouns = [split_words(phrase)[0] for phrase in _WHICH_NOUN.findall(question)]
    keywords = [f"{prefix}{noun}" for noun in nouns for prefix in ("", "什么")]
    keywords += [noun[0] for noun in nouns] + [get_hint_class(hint)]
    keywords += [word for word in split_words(question) if word in ("谁", "哪里")]
    for keyword in dict.fromkeys(keywords):
        members = load_families().members_by_keyword.get(keyword, [])
        features = "asked-family-of-answer" if answer in members else "asked-family", length_feature
        for rank, word in enumerate(members):
            yield Proposal(word, "question", features, get_rank_strength(rank), keyword)
    for head in dict.fromkeys(noun[0] for noun in nouns if noun != "东西"):
        features = "asked-head-of-answer" if answer.endswith(head) else "asked-head", length_feature
        for word, strength in words.find_by_affix(f"某{head}", is_suffix=True):
            yield Proposal(word, "question", features, strength)


def propose_from_corpus(
    answer: str, question: str, hint: str, corpus: CorpusIndex
) -> Iterator[Proposal]:
    """Propose as distractors the options of riddles with a similar answer, question or category."""
    for source, matches in (
        ("similar-answer", corpus.answers.find_similar(get_answer_key(answer))),
        ("similar-question", corpus.questions.find_similar(get_loose_key(question))),
    ):
        for riddle_index, cosine in matches:
            for index, text in enumerate(corpus.option_lists[riddle_index]):
                if index or cosine < 0.5:  # A very similar riddle's answer may be correct here too.
                    extra_features = () if index else ("other-answer",)
                    features = source, _get_gap_feature(answer, text), *extra_features
                    yield Proposal(text, "similar", features, cosine**2, f"riddle {riddle_index}")
    for text, _ in corpus.options_by_class.get(get_hint_class(hint), ()):
        yield Proposal(text, "similar", ("same-hint", _get_gap_feature(answer, text)))


def propose_from_embeddings(answer: str, neighbours: Sequence[str]) -> Iterator[Proposal]:
    """Propose the answer's embedding neighbours (nearest first) with decreasing weights."""
    length_feature = f"embedding:{_get_length_feature(answer)}"
    for rank, text in enumerate(neighbours):
        features = ["embedding", length_feature, _get_gap_feature(answer, text)]
        features += ["embedding:everyday"] * (text in load_families().siblings)
        yield Proposal(text, "embedding", tuple(features), 6 / (6 + rank))
