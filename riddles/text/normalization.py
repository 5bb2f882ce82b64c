"""Text normalization, and the keys by which texts are compared. Keys are never displayed."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from opencc import OpenCC

HAN_RANGES = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
ZERO_WIDTH_CHARACTERS = "\u200b\u200c\u200d\u2060\ufeff\u00ad"
_HAN_ONLY = re.compile(f"[{HAN_RANGES}]+")

# PDF extraction yields radicals that look identical to whole characters. NFKC covers the Kangxi
# block; the Supplement's are listed. True components (⺮, ⻌) are unchanged: riddles refer to them.
_RADICAL_TABLE = {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0x2F00, 0x2FD6)
} | str.maketrans(
    "⺟⺠⻁⻄⻅⻆⻉⻋⻑⻒⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻫⻬⻭⻮⻯⻰⻲⻳",
    "母民虎西见角贝车長镸长门青韦页风飞食马骨鬼鱼鸟卤麦黄斉齐歯齿竜龙亀龟",
)
_HALF_WIDTH_TABLE = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PUNCTUATION = ",.:;!?、。·…—―~\"'“”‘’「」『』《》〈〉【】"
# Punctuation between digits is significant: 1:1, 78.3 and 1、2 are not 11, 783 and 12.
_IGNORED_PUNCTUATION = re.compile(rf"(\d[{_PUNCTUATION}](?=\d))|[{_PUNCTUATION}]")
_WHITESPACE = re.compile(rf"[\s{ZERO_WIDTH_CHARACTERS}]+")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_DIGITS = "零〇一二两三四五六七八九"
_NUMERAL = re.compile(f"[{_DIGITS}十][{_DIGITS}十百千万亿]*(?:点[{_DIGITS}]+)?")
_TRAILING_ZEROS = re.compile(r"(?<=\d)(?:\.0+|(\.\d*[1-9])0+)(?![\d.])")
_to_simplified: Callable[[str], str] = OpenCC("t2s").convert


def is_han(text: str) -> bool:
    """Return whether `text` is non-empty and consists of Chinese characters only."""
    return _HAN_ONLY.fullmatch(text) is not None


def filter_alphanumerics(text: str) -> str:
    """Return only the letters (including Chinese characters) and digits of `text`."""
    return _NON_ALPHANUMERIC.sub("", text)


def clean_text(text: str) -> str:
    """Trim `text` for storage, and replace Unicode radical symbols with look-alike characters."""
    if not text or text.isalnum():  # Fast path: radicals and whitespace are not alphanumeric.
        return text
    return text.translate(_RADICAL_TABLE).strip().strip(ZERO_WIDTH_CHARACTERS).strip()


def _normalize_sentence(text: str) -> str:
    """Simplify and casefold `text`; remove whitespace, and punctuation not between digits."""
    text = _WHITESPACE.sub("", _to_simplified(text)).casefold()
    return _IGNORED_PUNCTUATION.sub(r"\1", text) or text


@lru_cache(maxsize=1 << 15)
def get_question_key(question: str) -> str:
    """Normalize a question for comparison, removing whitespace and sentence punctuation.

    The result has simplified Chinese, half-width characters and folded case.
    """
    return _normalize_sentence(clean_text(question).translate(_HALF_WIDTH_TABLE))


def get_search_key(text: str) -> str:
    """Return `text` as case-folded, half-width simplified Chinese, with punctuation and spaces."""
    return _to_simplified(clean_text(text).translate(_HALF_WIDTH_TABLE)).casefold()


@lru_cache(maxsize=1 << 15)
def get_loose_key(question: str) -> str:
    """Normalize `question` to only its letters and digits, for near-duplicate detection."""
    key = unicodedata.normalize("NFKC", get_question_key(question))
    return filter_alphanumerics(key) or key


@lru_cache(maxsize=1 << 16)
def get_answer_key(option: str) -> str:
    """Return a key that is equal for all spellings of an answer: 3, ３, 3.0 and 三; 鱼 and 魚."""
    key = _normalize_sentence(unicodedata.normalize("NFKC", clean_text(option)))
    return _TRAILING_ZEROS.sub(r"\1", _NUMERAL.sub(_convert_numeral, key))


def _convert_numeral(match: re.Match[str]) -> str:
    """Convert a matched Chinese numeral to Arabic digits, unless it is invalid or ambiguous."""
    import cn2an  # Imported lazily: the import is slow, and most commands convert no numeral.

    numeral = match[0]
    if len(numeral) > 1 and set(numeral) <= set(_DIGITS):
        # Inside a phrase, 三四个 is "three or four"; only alone is 三八 read digit by digit.
        if numeral != match.string:
            return numeral
        return "".join(str(cn2an.cn2an(digit, "normal")) for digit in numeral)
    try:
        return str(cn2an.cn2an(numeral, "normal"))
    except ValueError, KeyError:  # cn2an raises either for an invalid numeral.
        return numeral


def compute_digest(*parts: object) -> str:
    """Return a 16-digit hexadecimal hash of `parts` that is equal on every machine."""
    return hashlib.sha256("\x1f".join(map(str, parts)).encode()).hexdigest()[:16]
