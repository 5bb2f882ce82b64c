"""Extraction of the selected option from a model's reply."""

import re
import unicodedata
from collections.abc import Sequence
from string import ascii_uppercase

_THINK_BLOCK = re.compile(r"^.*</think>|<think>.*", re.DOTALL)
_MARKUP = re.compile(r"\\(?:text|mathrm|mathbf|textbf)\b|[*`$\\]")
_OPENING_CHARACTERS = r"\s:=\"'“‘「({\[【"
_ENCLOSING_CHARACTERS = " \n\t\"'“”‘’「」(){}[]【】.。!"
# 答案是, 故选, "the answer is": the text that follows is a stated answer.
_ANSWER_MARKER = re.compile(
    r"(?:答案|谜底|正确的?选项|选择|选(?!项)|(?<![a-z])(?:answer|choose|pick|boxed)(?![a-z])"
    r"|correct (?:option|choice))"
    rf"(?:应该|应当|就是|选项|可能|[最应是为选{_OPENING_CHARACTERS}]"
    r"|(?:is|should|would|must|be|option|choice)(?![a-z]))*",
    re.IGNORECASE,
)
_LETTER = re.compile(r"(?<![A-Za-z0-9'’])[A-Z](?![A-Za-z0-9'’])")
_ENGLISH_WORD = re.compile(r"I [a-z]|A (?!is\b|or\b|and\b|because\b|seems\b|fits\b)[a-z]")
_ALTERNATIVE = re.compile(
    r"[ )\]】]*(?:或者?是?|还是|和|[、/,]|or\b|and\b)[ (\[【]*(?:选项)?[A-Z]"
    r"(?=[ )\]】]*(?:$|[\n.。,、/?或都和]|or\b|and\b))"
)
_NEGATION_BEFORE = re.compile(
    r"(?:不(?:可能|应该?|能|会|要)?[是为选]?|并非|而非|排除|如果|假如|若|错误的?|(?<![a-z])not|n't|wrong)"
    r"[ (]*(?:选项|option )?$",
    re.IGNORECASE,
)
_NEGATION_AFTER = re.compile(
    r"[ )]*(?:选项|项)?[也都就则是]*(?:不对|不正确|不是|不符|不合|不行|错|有误|的人|的话)"
    r"|[ )]*(?:is |are )?(?:not\b|isn't|wrong|incorrect)"
)
_LETTER_LIST = re.compile(r"(?:(?:[、/和或与]|, ?| and | or )[A-Z](?![A-Za-z]))*")
_WORD_CONTINUATION = re.compile(r"\w|[./]\d")
_LOOKBEHIND_LENGTH = 24


def parse_reply(reply: str, choices: Sequence[str], is_truncated: bool = False) -> int | None:
    """Return the index of the choice that `reply` selects, or None if it is ambiguous.

    The last stated answer counts. Without one, a reply that is not truncated must consist of a
    choice, or mention exactly one letter that it does not negate.
    """
    text = _strip_markup(_THINK_BLOCK.sub("", reply))
    options = [_strip_markup(choice) for choice in choices]
    for marker in reversed(list(_ANSWER_MARKER.finditer(text))):
        if _is_negated(text, marker.start()):
            continue
        if indices := _find_stated_options(text, marker.end(), options):
            return _get_unique_index(indices, options)
    if is_truncated:
        return None

    bare = text.strip(_ENCLOSING_CHARACTERS)
    if len(bare) == 1 and bare.upper() in set(ascii_uppercase[: len(options)]):
        return ascii_uppercase.index(bare.upper())
    indices = {index for index, option in enumerate(options) if bare and option in (bare, text)}
    return _get_unique_index(indices or _find_mentioned_letters(text, options), options)


def _strip_markup(text: str) -> str:
    """Normalize `text` to NFKC, and remove Markdown and LaTeX formatting."""
    return _MARKUP.sub("", unicodedata.normalize("NFKC", text)).strip()


def _is_negated(text: str, start: int) -> bool:
    """Return whether a negation, such as "not" or 排除, directly precedes `text[start:]`."""
    return bool(_NEGATION_BEFORE.search(text[max(start - _LOOKBEHIND_LENGTH, 0) : start]))


def _get_unique_index(indices: set[int], options: Sequence[str]) -> int | None:
    """Return the only element of `indices` if it is a valid option index, and None otherwise."""
    return min(indices) if len(indices) == 1 and min(indices) < len(options) else None


def _find_stated_options(text: str, start: int, options: Sequence[str]) -> set[int]:
    """Return the indices of the options that `text` names, by letter or text, at `start`."""
    lengths = {
        index: len(option)
        for index, option in enumerate(options)
        if option and text.startswith(option, start)
        if not _WORD_CONTINUATION.match(text, start + len(option))
    }
    max_length = max(lengths.values(), default=0)
    letter = _LETTER.match(text, start)
    if (
        letter and max_length <= 1 and not _ENGLISH_WORD.match(text, start)
    ):  # A型血 is not option A.
        if _NEGATION_AFTER.match(text, letter.end()):
            return set()
        letter_index = ascii_uppercase.index(letter[0])
        if alternative := _ALTERNATIVE.match(text, letter.end()):
            return {letter_index, ascii_uppercase.index(alternative[0][-1])}
        if letter_index < len(options) or not lengths:
            return {letter_index}
    if not lengths and re.fullmatch(r"[a-z]", tail := text[start:].rstrip(_ENCLOSING_CHARACTERS)):
        return {ascii_uppercase.index(tail.upper())}
    return {index for index, length in lengths.items() if length == max_length}


def _find_mentioned_letters(text: str, options: Sequence[str]) -> set[int]:
    """Return the indices of the standalone option letters that are never negated."""
    mentioned: set[int] = set()
    negated: set[int] = set()
    long_options = tuple(option for option in options if len(option) > 1)
    for letter in _LETTER.finditer(text):
        start = letter.start()
        if _ENGLISH_WORD.match(text, start) or text.startswith(long_options, start):
            continue
        end = (_LETTER_LIST.match(text, letter.end()) or letter).end()
        if _NEGATION_AFTER.match(text, end) or _is_negated(text, start):
            negated.update(map(ascii_uppercase.index, _LETTER.findall(text[start:end])))
        else:
            mentioned.add(ascii_uppercase.index(letter[0]))
    return {index for index in mentioned - negated if index < len(options)}
