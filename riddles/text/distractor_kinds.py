"""Classification of a distractor by how its text differs from the answer."""

from collections.abc import Sequence

from rapidfuzz.distance import LCSseq, Postfix, Prefix

from riddles.text.normalization import get_answer_key

REPLACE = "replace"
ADD = "add"
DROP = "drop"
ASSOCIATION = "association"
SPECIES = "species"
COUNTER = "counter"

_ANIMAL_SUFFIXES = tuple(
    "猫狗犬鼠牛羊马驴猪鸡鸭鹅兔虎狮豹狼狐熊象鹿猴猩猿蛇龙龟鳖鳄蛙鱼鲸鲨豚虾蟹鸟鹰雀燕鸽鸦鹊鹤"
    "鸥鹉虫蚊蝇蜂蚁蝶蛛蝉蝠螂蜓蚓驼猬狸"
)


def _are_animals(*words: str) -> bool:
    """Return whether all `words` are short and end in a character that names an animal."""
    return all(len(w) <= 4 and w.removesuffix("子").endswith(_ANIMAL_SUFFIXES) for w in words)


def strip_common_affixes(left: Sequence[str], right: Sequence[str]) -> tuple[str, str]:
    """Return both sequences of characters or words without their common prefix and suffix."""
    start = Prefix.similarity(left, right)
    end = -Postfix.similarity(left[start:], right[start:]) or None
    return "".join(left[start:end]), "".join(right[start:end])


def infer_distractor_kind(answer: str, distractor: str) -> str:
    """Classify how `distractor` differs from `answer`, such as by an added or replaced word.

    The result is never `COUNTER` (contrary to common sense), which spelling cannot show.
    """
    answer, distractor = get_answer_key(answer), get_answer_key(distractor)
    if not answer or not distractor or answer == distractor:
        return ASSOCIATION
    if answer.isascii() and distractor.isascii():  # 15 is not 5 with a word added.
        return REPLACE if answer[0].isdigit() and distractor[0].isdigit() else ASSOCIATION
    old, new = strip_common_affixes(answer, distractor)
    if not (old[:1].isdigit() or new[:1].isdigit()) or not any(map(str.isdigit, answer)):
        subsequence_length = LCSseq.similarity(answer, distractor)
        if subsequence_length == min(len(answer), len(distractor)):
            return ADD if len(answer) < len(distractor) else DROP
    if _are_animals(answer, distractor) or _are_animals(old, new):
        return SPECIES
    shared_count = max(len(answer) - len(old), len(set(answer) & set(distractor)))
    return REPLACE if shared_count * 3 >= min(len(answer), len(distractor)) else ASSOCIATION
