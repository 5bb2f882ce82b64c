"""Extraction from the text and HTML layouts of riddle sites. All riddles are model-written."""

import html

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from riddles.extraction.extractor import extract_from_html, extract_from_text
from riddles.extraction.patterns import strip_item_numbers
from tests.support.stub_site import LAYOUTS, render_page

RIDDLES = [
    ("什么鱼不能吃？", "木鱼"),
    ("一口咬掉牛尾巴（打一字）", "告"),
    ("麻屋子，红帐子，里面住个白胖子。（打一植物）", "花生"),
    ("小明知道试卷的答案，为什么还看别人的？", "他是老师"),
]
TEXT_TEMPLATES = [
    "问题：{q}\n答案:{a}\n---",
    "谜面：{q}\n\n谜底：{a}\n",
    "{n}、{q}答案：{a}",
    "{n}. {q}——答案：{a}",
    "\u3000\u3000{n}、{q}（答案：{a}）",
    "（{n}）{q}\n【谜底】{a}",
    "第{n}题：{q}\n答：{a}",
    "问：{q} 答：{a}",
    "Q: {q}\r\nA: {a}\r\n",
    "{q}\n答案：\n{a}\n",
    "{q}——{a}",
    "{n}、{q} --- {a}",
    "{n}、{q}{a}",
    "{q} {a}",
    "{q}\n{a}",
]


def extract_riddles(text):
    return extract_from_html(text) if text.startswith("<") else extract_from_text(text)


def get_pairs(extraction):
    questions = strip_item_numbers([entry.cells["question"] for entry in extraction.entries])
    return [
        (q, entry.cells["answer"]) for q, entry in zip(questions, extraction.entries, strict=True)
    ]


@pytest.mark.parametrize("title", ["", "谜语大全及答案\n", "我的谜语\n\n"])
@pytest.mark.parametrize("template", TEXT_TEMPLATES)
def test_extract_from_text_parses_list_layout(template, title):
    extraction = extract_from_text(
        title + "\n".join(template.format(n=n, q=q, a=a) for n, (q, a) in enumerate(RIDDLES, 1))
    )
    assert (get_pairs(extraction), extraction.unparsed_lines) == (RIDDLES, [])


@pytest.mark.parametrize(
    ("heading", "answer", "separator"),
    [
        ("答案：\n", "{n}、{a}", "\n"),
        ("参考答案：", "{n}.{a}", " "),
        ("", "{n}、{a}", "\n"),
        ("", "{n}、谜底：{a}", "\n"),
    ],
)
def test_extract_from_text_pairs_answer_blocks_by_section(heading, answer, separator):
    def format_section(riddles):
        answers = separator.join(answer.format(n=n, a=a) for n, (_q, a) in enumerate(riddles, 1))
        return (
            "".join(f"{n}、{q}\n" for n, (q, _a) in enumerate(riddles, 1))
            + f"\n{heading}{answers}\n"
        )

    extraction = extract_from_text(format_section(RIDDLES[:2]) + format_section(RIDDLES[2:]))
    assert (get_pairs(extraction), extraction.unparsed_lines) == (RIDDLES, [])


@pytest.mark.parametrize(
    "template", ["{n}、{q}\n答案：{a}", "谜面：{q}\n谜底：{a}", "{n}、{q}——{a}"]
)
def test_extract_from_text_reports_missing_answer_without_misalignment(template):
    lines = [
        template.format(n=n, q=q, a="" if n == 2 else a) for n, (q, a) in enumerate(RIDDLES, 1)
    ]
    extraction = extract_from_text("\n".join(lines))
    assert get_pairs(extraction) == [RIDDLES[0], *RIDDLES[2:]]
    assert ["牛尾巴" in line.text for line in extraction.unparsed_lines] == [True]


def test_extract_from_text_attaches_verses_hints_explanations_and_choices():
    text = (
        "谜面：麻屋子，\n红帐子。\n谜目：打一植物\n谜底：花生\n小贴士：长在\n地下。\n\n"
        "2、什么鱼不能吃？\nA. 鲤鱼 B. 木鱼\nC. 带鱼\n答案：B"
    )
    verse, lettered = (entry.cells for entry in extract_from_text(text).entries)
    assert verse == {
        "question": "麻屋子，红帐子。",
        "hint": "打一植物",
        "answer": "花生",
        "explanation": "长在\n地下。",
    }
    assert [lettered[name] for name in ("question", "choice1", "choice2", "label")] == [
        "2、什么鱼不能吃？",
        "木鱼",
        "带鱼",
        "B",
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_extract_from_html_parses_layout_and_ignores_navigation(layout):
    assert get_pairs(extract_from_html(render_page(LAYOUTS[layout](RIDDLES)))) == RIDDLES


@pytest.mark.parametrize(
    "body",
    [
        "",
        "<ul>"
        + "".join(
            f'<li><a href="/{n}.html">{q}</a> - 2020-01-0{n}'
            for n, (q, _a) in enumerate(RIDDLES, 1)
        )
        + "</ul>",
        "<table>" + "".join(f"<tr><td>{q}<td>2020-01-02" for q, _a in RIDDLES) + "</table>",
        "".join(
            f'<p>{n}、{q}<button onclick="load({n})">查看答案</button><span></span>'
            for n, (q, _a) in enumerate(RIDDLES, 1)
        ),
        "".join(f'<div>{q}</div><div>答案：<span id="a"></span></div>' for q, _a in RIDDLES),
    ],
    ids=["empty", "links", "dates", "scripted", "empty answers"],
)
def test_extract_from_html_returns_no_entries_without_answers(body):
    assert extract_from_html(render_page(body)).entries == []


@pytest.mark.parametrize(
    "heading", ["<h1>谜底揭晓</h1>", "<h1>什么鱼不能吃？</h1><p>时间：2020-01-02 来源：本站"]
)
def test_extract_from_html_uses_link_question_on_answer_page(heading):
    assert (
        get_pairs(extract_from_html(render_page(f"{heading}<p>答案：木鱼</p>"), "什么鱼不能吃？"))
        == RIDDLES[:1]
    )


QUESTION_BLOCK = "1、什么鱼不能吃？\n2、什么马不会跑？\n"
EXPECTED_PAIRS = [("什么鱼不能吃？", "木鱼"), ("什么马不会跑？", "木马")]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{QUESTION_BLOCK}答案：{block}"
            for block in ("木鱼、木马", "1木鱼 2木马", "①木鱼 ②木马", "1、木鱼2、木马")
        ),
        "一、鱼类\n1、什么鱼不能吃？\n二、马类\n1、什么马不会跑？\n答案：\n一、鱼类\n1、木鱼\n二、马类\n1、木马",
        "谜底：木鱼\n谜面：什么鱼不能吃？\n谜底：木马\n谜面：什么马不会跑？",
        "1、什么鱼不能吃？答案：木鱼2、什么马不会跑？答案：木马",
        "什么鱼不能吃？——木鱼    什么马不会跑？——木马",
        "①什么鱼不能吃？……木鱼\n②什么马不会跑？ 答案 木马",
        "<ol><li>什么鱼不能吃？<li>什么马不会跑？</ol><p>答案：</p><ol><li>木鱼<li>木马</ol>",
        "<dl><dt>什么鱼不能吃？<dd>木鱼<dt>什么马不会跑？<dd>木马</dl>",
        "<table><tr><td>谜面<td>谜底<td>谜面<td>谜底<tr><td>什么鱼不能吃？<td>木鱼<td>什么马不会跑？<td>木马",
        "<table><tr><td>类别<td>谜面<td>谜底<tr><td rowspan=2>玩笑<td>什么鱼不能吃？<td>木鱼"
        "<tr><td>什么马不会跑？<td>木马",
        "<p>什么鱼不能吃？<p>答案：木鱼 <a>收藏</a> <span>赞(12)</span>"
        "<p>什么马不会跑？<p>答案：<a href=m>木马</a>",
    ],
)
def test_extraction_pairs_answers_in_ambiguous_layout(text):
    assert get_pairs(extract_riddles(text)) == EXPECTED_PAIRS


@pytest.mark.parametrize(
    "body",
    [
        '<li><a href="/0">什么门永远关不上？</a><span>人气：7</span></li>' * 3,
        '<p>什么门永远关不上？<a href="/0">详情</a>' * 3,
        '<table><tr><td>谜面<td>谜底<tr><td>什么门关不上？<td><a href="/0">查看</a></table>',
        '<p>什么门关不上？<p>答案：<a href="/login">登录后可见</a>',
        '<p>上一篇：<a href="/1">七十二小时（打一字）谜底：晶</a>',
        "<p>关于我们 | 联系我们<p>客服电话 - 400123<p>友情链接 | 网站地图",
        "<p>1、什么鱼不能吃？<p>2、什么马不会跑？<p>答案见下页<p>1、笑话<p>2、接龙",
        "<form><p>验证问题：3+5等于几？<p>答案：<input> <button>提交</button></form>",
    ],
)
def test_extract_from_html_ignores_answer_like_page_text(body):
    assert extract_from_html(render_page(body)).entries == []


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("<p>远看山有色<br>近听水无声<br>谜底：画", "远看山有色 近听水无声"),
        ("<p>2、他有三个哥哥。<p>他排第几？<p>答案：第四", "他有三个哥哥。他排第几？"),
        ("麻屋子，\n红帐子。（打一植物）——花生", "麻屋子，红帐子。（打一植物）"),
        ("1、麻屋子，\n红帐子。\n2、什么鱼不能吃？\n答案：\n1、花生\n2、木鱼", "麻屋子，红帐子。"),
        ("1、7÷2——不三不四\n2、1000×10——成千上万\n3、0000——万无一失", "7÷2"),
    ],
)
def test_extraction_returns_complete_question(text, question):
    assert get_pairs(extract_riddles(text))[0][0] == question


def test_extract_from_html_handles_thousands_of_unclosed_tags():
    body = "".join(f"<div><font>{n}、第{n}条鱼是什么？答案：木鱼" for n in range(1, 3001))
    assert len(extract_from_html(body).entries) == 3000


TEXT_TOKENS = """谜面： 谜底： 答案： 答案 问： 答： 【答案】 小贴士： 谜目： 1、 2、 (3)
—— - ？ ， 。 （打一字） （ ） 鱼 什么 木鱼 A. B. A"""
TAGS = """<p> </p> <br> <h1> <table> </table> <tr> <td> <a_href=x> </a>
<button>查看答案</button> <span_hidden> <details> <summary> <pre> <div_class=md> <h3> <nav>"""
TOKENS = [*TEXT_TOKENS.split(), " ", "\n", "\n\n", "\t", "\0"]


@given(st.lists(st.sampled_from(TOKENS) | st.text(max_size=2), max_size=30).map("".join))
@example("1、谜A.\nB.谜底：鱼")
def test_extract_from_text_returns_only_input_characters(text):
    for entry in extract_from_text(text).entries:
        assert set("".join(entry.cells.values())) <= {*text, *" \n"}


@given(
    st.lists(
        st.sampled_from([*TOKENS, *(tag.replace("_", " ") for tag in TAGS.split())]), max_size=40
    ).map("".join),
    st.sampled_from(["", "什么鱼？"]),
)
def test_extract_from_html_returns_only_input_characters(page, link_question):
    for entry in extract_from_html(page, link_question).entries:
        assert set("".join(entry.cells.values())) <= {
            *html.unescape(page),
            *link_question,
            *"答案： \n",
        }


@pytest.mark.parametrize("question", ["🐔🐶不宁", "1️⃣心1️⃣意", "- 1 + 1"])
def test_extract_from_text_preserves_symbols_of_question(question):
    (entry,) = extract_from_text(f"{question}\n答案：某个成语").entries
    assert entry.cells["question"] == question
