import base64
import io
import re

import pytest
from django.test import Client
from fontTools.ttLib import TTFont

from annotation.quiz.fonts import build_font_stylesheet
from tests.annotation.quiz.helpers import post_study
from tests.support.actions import import_rows, make_release
from tests.support.samples import generate_rows


def test_study_embeds_rare_characters_and_excludes_uncovered_ones(lead_client):
    if build_font_stylesheet({"𠀀"})[1]:
        pytest.skip("No installed font covers U+20000. On Debian, install fonts-hanazono.")
    fields = {"type": "character", "split": "test"}
    covered = fields | {"question": "一个少见的字", "answer": "𠀀"}
    uncovered = fields | {"question": "尚未编码的 \U0003fffd", "answer": "无"}
    import_rows([*generate_rows(30, split="test"), covered, uncovered])
    study = post_study(lead_client, make_release(), size=200)
    assert (len(study.items), study.unshowable) == (31, "\U0003fffd")
    stylesheet = Client().get(f"{study.sittings.first().get_absolute_url()}fonts.css").text
    font = TTFont(io.BytesIO(base64.b64decode(re.search(r"base64,(.*?)\)", stylesheet)[1])))
    assert list(font.getBestCmap()) == [0x20000]
