"""Detection of wrongly decoded text (mojibake), and its repair where that is lossless."""

import html
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial

from riddles.text.normalization import HAN_RANGES

_TAG = re.compile(
    r"</?(?:a|b|i|u|p|br|em|div|span|font|strong|h[1-6]|li|td|img)(?:\s[^<>]{0,300})?/?>", re.I
)
_ENTITY = re.compile(r"&(?:[a-z]{2,8}|#\d{2,6}|#x[0-9a-f]{2,5});", re.I)
_HAN = re.compile(f"[{HAN_RANGES}]")
_LATIN_RUN = re.compile("[\x80-\xd6\xd8-\xf6\xf8-\xff\u0152-\u0192\u02c6\u02dc\u2013-\u2122]{3}")
_DECODING_ARTIFACT = re.compile(
    "\ufffd|锟斤拷|烫烫烫|[\x80-\x9f\ue000-\uf8ff]|(?!·{4})[\xa1-\xd6\xd8-\xf6\xf8-\xff]{4}"
)
_UNEXPECTED_CHARACTER = f"[^\\s -~{HAN_RANGES}·×÷\u2010-\u2026\u3000-\u301f\uff01-\uff5e]"
_FROM_CP1252 = {ord(bytes([b]).decode("cp1252", "ignore") or chr(b)): b for b in range(0x80, 0xA0)}
_CONTEXT_LENGTH = 8
_STOP_CHARACTERS = frozenset("的一是不了在有人我他这个上来到为和你也可以会要么什得没就")
# Eight or more GBK codes of common characters, at an odd byte offset.
_MISALIGNED_GBK = re.compile(rb".(?:..)*?((?:[\xb0-\xd7][\xa1-\xfe]){8,})", re.DOTALL)
_ENCODING_CONFUSIONS = (("latin-1", "utf-8"), ("latin-1", "gbk"), ("gbk", "utf-8"))


def strip_markup(text: str) -> str:
    """Remove common HTML tags from `text` and decode its character entities."""
    if "<" in text:
        text = _TAG.sub("", text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def get_common_characters() -> str:
    """Return the 3,755 most common Chinese characters (level 1 of GB 2312), in code order."""
    codes = (bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    return "".join(code.decode("gb2312", errors="ignore") for code in codes)


_COMMON_SET = frozenset(get_common_characters())


@cache
def _compile_rare_pair() -> re.Pattern[str]:
    """Compile a pattern for two rare characters close together, which valid text seldom has."""
    rare = f"(?![{get_common_characters()}])[\u4e00-\u9fff]"
    return re.compile(f"{rare}.{{0,3}}?{rare}")


def get_rarity_level(character: str) -> int:
    """Rate a Chinese character as 0 (common), 1 (uncommon) or 2 (rare).

    These are level 1 of the GB 2312 character set, the rest of that set, and all others.
    """
    return 0 if character in _COMMON_SET else 1 if character.encode("gb2312", "ignore") else 2


def _compute_common_share(text: str) -> float:
    """Return the fraction of the Chinese characters in `text` that are common (GB level 1)."""
    characters = _HAN.findall(text)
    return sum(character in _COMMON_SET for character in characters) / max(len(characters), 1)


def _convert_encoding(wrong_encoding: str, true_encoding: str, text: str) -> str:
    """Encode `text` with `wrong_encoding` and decode it with `true_encoding`.

    Return `text` unchanged if that fails, or unless all of the result is Chinese or ASCII.
    """
    with suppress(UnicodeError):
        raw = text.translate(_FROM_CP1252) if wrong_encoding == "latin-1" else text
        repaired = raw.encode(wrong_encoding).decode(true_encoding)
        if not re.search(_UNEXPECTED_CHARACTER, repaired):
            return repaired
    return text


def detect_encoding_repair(texts: Iterable[str]) -> Callable[[str], str] | None:
    """Return a function that repairs the cells `texts` of one row, if any is provably misdecoded.

    One cell decides for the row, because the others may be too short to prove anything.
    """
    for text in texts:
        if _LATIN_RUN.search(text) or (len(text) > 2 and _compile_rare_pair().search(text)):
            for encodings in _ENCODING_CONFUSIONS:
                repaired = _convert_encoding(*encodings, text)
                is_chinese = repaired != text and len(_HAN.findall(repaired)) > 1
                if is_chinese and _compute_common_share(repaired) > 0.7:
                    return partial(_convert_encoding, *encodings)
    return None


def is_garbled(text: str) -> bool:
    """Return whether `text` appears to have been decoded with the wrong encoding or alignment."""
    if _DECODING_ARTIFACT.search(text):
        return True
    if len(text) < 6 or not (pair := _compile_rare_pair().search(text)):
        return False
    # UTF-8 that was decoded as GBK and lost some bytes.
    as_utf8 = "".join(_HAN.findall(text.encode("gb18030", "ignore").decode("utf-8", "ignore")))
    if 2 * len(as_utf8) >= len(text) and _compute_common_share(as_utf8) > 0.8:
        return True
    # GBK that lost one byte: at an offset of one byte, it decodes to common characters again.
    context = text[max(pair.start() - _CONTEXT_LENGTH, 0) : pair.end() + _CONTEXT_LENGTH]
    match = _MISALIGNED_GBK.match("".join(_HAN.findall(context)).encode("gbk", "ignore"))
    return match is not None and not _STOP_CHARACTERS.isdisjoint(match[1].decode("gbk", "ignore"))
