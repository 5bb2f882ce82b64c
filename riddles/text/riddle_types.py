"""The four riddle types, and heuristics that infer a riddle's type."""

import re
from functools import lru_cache

from riddles.text.hints import CHARACTER_CLASS, NUMBER_CLASS, get_hint_class
from riddles.text.normalization import get_search_key, is_han

TEASER = "teaser"
NUMBER = "number"
CHARACTER = "character"
OTHER = "other"
RIDDLE_TYPES = (TEASER, NUMBER, CHARACTER, OTHER)

_NAME_PATTERNS = {
    TEASER: r"(?:brain[ _-]?)?teasers?|bt|脑筋急转弯|急转弯",
    NUMBER: r"numbers?|数字谜语?",
    CHARACTER: r"characters?|字谜语?",
    OTHER: r"others?|其他|其它",
}
_STRONG_INTERROGATIVE = re.compile(r"[什甚][么麽]|怎[么样]|请问|为啥|[?吗呢]\W?$")
_WEAK_INTERROGATIVE = re.compile(r"何|怎|多少|哪|那[个种里一]|谁|几|啥|\?|能不能|是否")
_WHAT_AM_I = re.compile(r"我是(?:什么|谁)\W?$")
_NUMERIC_CLASS = re.compile(f"^{NUMBER_CLASS}$|^数学|数学[、名用]|几何|代数|计[数量]")
_NUMERIC_ANSWER = re.compile(r"[0-9][0-9.%/]*")
_NUMERALS = "零〇一二两三四五六七八九十百千万亿壹贰叁肆伍陆柒捌玖"
# A short question with digits or an equals sign, or one with only numerals and operators.
_ARITHMETIC = re.compile(
    rf"^(?=.{{1,24}}$)(?:[^0-9]{{0,2}}[0-9]|.*=)|^[{_NUMERALS}加减乘除不等于、, ]{{3,}}$"
)
_GLYPH_TERM = re.compile("[字笔点横竖撇捺左右上下边]")
_MATH_TERM = re.compile(
    r"\w{1,3}[数角形线法式商和差积比根径圆]|方程|无穷|[开乘平立]方|[约通]分|平行|垂直"
)
_CLAUSE = re.compile(r"\w+")
_COLLOQUIAL = re.compile("[了这你他她就]|东西|一[个只位种]")


@lru_cache(maxsize=1024)
def parse_riddle_type(name: str) -> str | None:
    """Return the riddle type whose English or Chinese name is `name`, or None."""
    for riddle_type, pattern in _NAME_PATTERNS.items():
        if re.fullmatch(f"(?:{pattern})(?:.?riddles?)?", get_search_key(name)):
            return riddle_type
    return None


def infer_source_type(name: str) -> str | None:
    """Return the riddle type that a file name or title mentions, or None unless exactly one.

    Examples: BT_riddle, 字谜大全 ("collected character riddles").
    """
    key = get_search_key(name)
    matches = [
        riddle_type
        for riddle_type, pattern in _NAME_PATTERNS.items()
        if riddle_type != OTHER and re.search(f"(?<![a-z数])(?:{pattern})(?![a-z])", key)
    ]
    return matches[0] if len(matches) == 1 else None


def infer_riddle_type(
    question: str, hint: str, answer: str, source_type: str = "", has_gloss: bool = False
) -> tuple[str, bool]:
    """Return a riddle's type and whether the inference is uncertain.

    Only an unambiguous hint or a numeric answer overrides `source_type`, the type of the riddle's
    file or page. `has_gloss` is whether the answer was followed by an explanation.
    """
    hint_class = get_hint_class(hint)
    if _NUMERIC_CLASS.search(hint_class):
        return NUMBER, False
    if not source_type:
        return _infer_type_from_text(get_search_key(question), hint, answer, has_gloss)
    if source_type == CHARACTER and _NUMERIC_ANSWER.fullmatch(answer):
        return NUMBER, False
    if source_type == TEASER and hint_class == CHARACTER_CLASS and len(answer) == 1:
        return CHARACTER, False
    has_other_class = hint_class and not hint_class.endswith(CHARACTER_CLASS)
    if source_type == CHARACTER and len(answer) > 1 and has_other_class:
        return OTHER, True
    return source_type, False


def _infer_type_from_text(text: str, hint: str, answer: str, has_gloss: bool) -> tuple[str, bool]:
    """Infer a riddle's type from its wording; return it and whether it is uncertain."""
    is_character = len(answer) == 1 and is_han(answer)
    is_question = _STRONG_INTERROGATIVE.search(text) or (
        not (hint or is_character) and _WEAK_INTERROGATIVE.search(text)
    )
    is_arithmetic = _ARITHMETIC.search(text) and (hint or not is_character)
    if not is_question and (is_arithmetic or (not hint and _NUMERIC_ANSWER.fullmatch(answer))):
        return NUMBER, False
    if get_hint_class(hint) == CHARACTER_CLASS:
        return CHARACTER, not is_character
    if not is_question and len(text) <= 8 and not is_character:
        is_mostly_numerals = 2 * sum(character in _NUMERALS for character in text) >= len(text)
        if is_mostly_numerals if hint else _MATH_TERM.fullmatch(answer):
            return NUMBER, True
    clause_lengths = list(map(len, _CLAUSE.findall(text)))
    is_verse = len(set(clause_lengths)) < len(clause_lengths) - 1
    if is_question and not (text.isascii() or _WHAT_AM_I.search(text) or (hint and is_verse)):
        return TEASER, bool(hint)
    if is_character and not hint and not is_question:
        return CHARACTER, is_verse and not _GLYPH_TERM.search(text)
    if is_verse or hint.startswith("打一") or is_question:  # A folk riddle.
        return OTHER, False
    # A joke is colloquial prose, or has a gloss that explains its pun.
    return (TEASER, True) if has_gloss or _COLLOQUIAL.search(text) else (OTHER, False)
