import pytest
from hypothesis import given
from hypothesis import strategies as st

from riddles.extraction.html import MAX_NESTING_DEPTH, exceeds_max_depth

TAG_COUNT = MAX_NESTING_DEPTH + 1


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        pytest.param("<DIV class=a>" * TAG_COUNT, True, id="unclosed"),
        pytest.param("</div>" * TAG_COUNT + "<div></span>" * TAG_COUNT, True, id="mismatched"),
        pytest.param("<table><tr><td>" * TAG_COUNT, True, id="tables"),
        pytest.param("<p>问<br><li>答" * TAG_COUNT, False, id="implicitly closed"),
        pytest.param(
            "<table>" + "<tr><td><font>问</td><td><b>答" * TAG_COUNT, False, id="in cells"
        ),
    ],
)
def test_exceeds_max_depth_counts_only_unclosed_tags(html, expected):
    assert exceeds_max_depth(html) == expected


@given(st.lists(st.sampled_from([("<div>", "</div>"), ("<table><tr><td>", "</td></tr></table>")])))
def test_exceeds_max_depth_ignores_repetition_of_well_formed_fragment(levels):
    fragment = "".join(start for start, _end in levels) + "".join(
        end for _start, end in levels[::-1]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("riddles.extraction.html.MAX_NESTING_DEPTH", 5)
        assert exceeds_max_depth(fragment * 9) == (len(levels) > 5)
