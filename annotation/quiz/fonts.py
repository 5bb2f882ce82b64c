"""Web fonts for rare characters that phones cannot display, subset from the server's fonts."""

import base64
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_RARE_CHARACTER_PATTERN = re.compile("[\u3400-\u4dbf\U00020000-\U0003ffff]")
_EMBEDDING_RESTRICTION_MASK = 0x0302  # licence bits of fsType in a font's OS/2 table


def find_rare_characters(texts: Iterable[str]) -> set[str]:
    """Return the characters of `texts` that are in the CJK extension blocks."""
    return set(_RARE_CHARACTER_PATTERN.findall("".join(texts)))


def _iter_embeddable_fonts() -> Iterator[Any]:
    """Yield the installed fonts whose licence permits embedding, regular styles first."""
    from fontTools.ttLib import TTFont, TTLibError
    from matplotlib.font_manager import findSystemFonts

    for path in sorted(findSystemFonts(), key=lambda path: ("Regular" not in path, path)):
        with suppress(TTLibError, KeyError, OSError):
            font = TTFont(path, fontNumber=0, lazy=True)
            if not font["OS/2"].fsType & _EMBEDDING_RESTRICTION_MASK and font.getBestCmap():
                yield font


def build_font_stylesheet(characters: set[str]) -> tuple[str, str]:
    """Return CSS that embeds `characters` as the font "Quiz rare", and those that no font has."""
    from fontTools import subset

    missing, rules = set(map(ord, characters)), []
    for font in _iter_embeddable_fonts():
        if not (code_points := sorted(missing.intersection(font.getBestCmap()))):
            continue
        subsetter = subset.Subsetter(subset.Options(layout_features=[], name_IDs=["*"]))
        subsetter.options.drop_tables += ["FFTM"]
        subsetter.populate(unicodes=code_points)
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(stream := io.BytesIO())
        source = f"url(data:font/woff;base64,{base64.b64encode(stream.getvalue()).decode()})"
        ranges = ",".join(f"U+{code_point:X}" for code_point in code_points)
        rules.append(
            f'@font-face {{ font-family: "Quiz rare"; src: {source}; unicode-range: {ranges}; }}'
        )
        if not (missing := missing.difference(code_points)):
            break
    return "\n".join(rules), "".join(map(chr, sorted(missing)))
