"""File formats, encodings and layouts, valid and invalid."""

import datetime
import io
import json
from contextlib import suppress

import openpyxl
import pytest
import xlwt
from hypothesis import example, given
from hypothesis import strategies as st

from riddles.imports.preview import build_preview
from riddles.imports.readers.dispatch import read_tables
from riddles.imports.sources import SourceFile
from riddles.models import Riddle
from riddlesmith.exceptions import ApplicationError
from tests.riddles.helpers import FISH_AND_HORSE, list_active_riddles
from tests.support.actions import get_riddle, import_rows
from tests.support.samples import FISH, HORSE, encode_jsonl

pytestmark = pytest.mark.django_db
CSV = "question,answer\n一口咬掉牛尾巴（打一字）,告\n什么鱼不能吃？,木鱼\n"
CSV_RIDDLES = [
    ("一口咬掉牛尾巴", "打一字", "告", "character"),
    ("什么鱼不能吃？", "", "木鱼", "teaser"),
]
CHOICES_HEADER = "riddle,choice0,choice1,choice2,choice3,choice4,label\n"


def list_riddle_fields():
    return list(Riddle.objects.order_by("id").values_list("question", "hint", "answer", "type"))


def get_case_id(parameter):
    return parameter if isinstance(parameter, str) else ""


def build_xlsx(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def build_xls(rows):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("一")
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            sheet.write(row_index, column_index, cell)
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("file_name", "content"),
    {
        "plain": ("a.csv", CSV.encode()),
        "Chinese Excel": ("a.csv", CSV.replace("\n", "\r\n").encode("gbk")),
        "Notepad": ("A.CSV", CSV.encode("utf-8-sig")),
        "Unicode text": ("a.txt", CSV.replace(",", "\t").encode("utf-16")),
        "semicolons": ("a.csv", CSV.replace(",", ";").encode()),
        "blank lines": ("a.csv", CSV.replace("\n", "\n\n,\n").encode()),
        "title": ("a.csv", f"谜语大全\n\n{CSV}".encode()),
        "other case": ("a.csv", CSV.replace("question,answer", " Question ,ANSWER").encode()),
        "Chinese header": ("a.csv", CSV.replace("question,answer", "谜面,谜底").encode("gbk")),
        "workbook": (
            "a.xlsx",
            build_xlsx(["谜语"], [], *(line.split(",") for line in CSV.split())),
        ),
    }.values(),
    ids=get_case_id,
)
def test_import_reads_table_in_any_encoding_and_dialect(file_name, content):
    report = import_rows(content, file_name)
    assert (report.read, report.added) == (2, 2)
    assert list_riddle_fields() == CSV_RIDDLES


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.csv", "我的谜语\n什么鱼不能吃？,木鱼\n\n什么马不会跑？,木马".encode("gbk")),
        ("a.txt", "什么鱼不能吃？,木鱼\n什么马不会跑？,木马".encode()),
        ("a.txt", "1\t什么鱼不能吃？\t木鱼\n2\t什么马不会跑？\t木马".encode("utf-16")),
        ("a.csv", "prompt,target\n什么鱼不能吃？,木鱼\n什么马不会跑？,木马".encode()),
        (
            "a.csv",
            "谜面 (Question),谜底 (Answer)\n1、<b>什么鱼不能吃？</b>,答案：木鱼&nbsp;\n"
            "2、问：什么马不会跑？[答案],木马<br/>".encode(),
        ),
        ("a.csv", "1、什么鱼不能吃？答案：木鱼\n2、什么马不会跑？答案：木马".encode()),
        ("a.xls", build_xls([["标题"], ["谜面", "谜底"], *FISH_AND_HORSE])),
        ("a.xls", build_xls(FISH_AND_HORSE)),
        ("a.xls", build_xls([["元宵灯谜", "2024年"], *FISH_AND_HORSE])),
        ("a.txt", "1.\t什么鱼不能吃？答案：木鱼\n2.\t什么马不会跑？——木马".encode()),
        ("a.md", "|谜面|谜底|\n|---|---|\n|什么鱼不能吃？|木鱼|\n|什么马不会跑？|木马|".encode()),
        ("a.md", "## 猜一猜\n- 什么鱼不能吃？—— **木鱼**\n- 什么马不会跑？—— **木马**".encode()),
        (
            "a.txt",
            "🏮猜一猜🏮\n9️⃣ 什么鱼不能吃？\n👉答案：木鱼\n🔟什么马不会跑？✅答案：木马".encode(),
        ),
        ("a.xls", build_xls([[f"{question}——{answer}"] for question, answer in FISH_AND_HORSE])),
        (
            "a.xls",
            "<table><tr><td>谜面<td>谜底<tr><td>什么鱼不能吃？<td>木鱼<tr><td>什么马不会跑？<td>木马".encode(),
        ),
        (
            "a.HTM",
            "<body><p>问：什么鱼不能吃？<p>答：木鱼<p>问：什么马不会跑？<p>答：木马".encode("gbk"),
        ),
        ("a.json", json.dumps({"version": 1, "data": [FISH, HORSE]}, indent=1).encode()),
        ("a.json", json.dumps(FISH_AND_HORSE).encode()),
        (
            "a.csv",
            "question,answer\n什么鱼不能吃？,木鱼\n什么马不会跑？,木马".encode("gbk")
            .decode("latin-1")
            .encode(),
        ),
    ],
    ids=get_case_id,
)
def test_import_reads_same_riddles_from_any_format(file_name, content):
    report = import_rows(content, file_name)
    assert (list_active_riddles(), report.read, report.rejected) == (FISH_AND_HORSE, 2, 0)


@pytest.mark.parametrize(
    "row",
    [
        {
            "question": {
                "stem": "什么鱼不能吃？",
                "choices": [{"label": "A", "text": "鲤鱼"}, {"label": "B", "text": "木鱼"}],
            },
            "answerKey": "B",
        },
        {
            "question": "什么鱼不能吃？",
            "choices": {"label": ["A", "B"], "text": ["鲤鱼", "木鱼"]},
            "answerKey": "B",
        },
        {"question": "什么鱼不能吃？", "answer": "木鱼", "choices": ["鲤鱼", "木鱼"]},
        {"question": "什么鱼不能吃？", "answer": "木鱼", "choices": "['鲤鱼', '木鱼']"},
        {"question": "什么鱼不能吃？", "A": "鲤鱼", "B": "木鱼", "answer": "B"},
    ],
    ids=["RiddleSense", "RiddleSense columns", "CC-Riddle", "pandas list", "lettered"],
)
def test_import_reads_records_of_other_benchmarks(row):
    import_rows([row | {"split": "valid"}])
    riddle = get_riddle(FISH)
    assert (riddle.given["choices"], riddle.given["label"]) == (["鲤鱼", "木鱼"], 1)
    assert riddle.stated_split == "validation"


@pytest.mark.parametrize("label", ["1", "1.0", "B", "b", "木鱼", "１"])
def test_label_may_be_index_letter_or_text(label):
    content = f"{CHOICES_HEADER}什么鱼不能吃？,鲤鱼,木鱼,带鱼,黄鱼,鳕鱼,{label}"
    import_rows(content.encode(), "a.csv")
    assert list_riddle_fields() == [CSV_RIDDLES[1]]


def test_import_rejects_ambiguous_first_label():
    rows = "甲谜,山,水,日,月,木,5\n乙谜,山,水,日,月,木,5\n丙谜,山,水,日,月,木,2"
    with pytest.raises(ApplicationError, match="from 0 or from 1"):
        import_rows((CHOICES_HEADER + rows).encode(), "a.csv")


def test_number_cells_are_read_as_displayed():
    content = build_xlsx(CHOICES_HEADER.strip().split(","), [78.3, 588, 6.5, 0.11, 7, 8, 0], [])
    import_rows(content, "number.xlsx")
    riddle = Riddle.objects.get()
    assert (riddle.question, riddle.type) == ("78.3", "number")
    assert riddle.given["choices"] == ["588", "6.5", "0.11", "7", "8"]


@pytest.mark.parametrize("question", [datetime.date(2022, 2, 20), 44612])
def test_date_cell_as_question_blocks_riddle(question):
    import_rows(build_xlsx(["question", "answer"], [question, "朗"]), "a.xlsx")
    assert Riddle.objects.get().held


def test_csv_keeps_literal_quotes_and_both_hints_and_skips_total():
    content = '谜面,谜目（打一…）,谜底,类别\n"一"字多一笔（打一字）,卷帘格,二,简单\n合计,,1,'
    import_rows(content.encode(), "a.csv")
    assert list_riddle_fields() == [('"一"字多一笔', "打一字，卷帘格", "二", "character")]


def test_text_keeps_asterisks_that_are_not_markdown():
    questions = ["补全成语：千**万**", "3 ** 2 和 2 ** 3 哪个大？"]
    import_rows("谜面\t谜底\n{}\t千军万马\n{}\t前者".format(*questions).encode(), "a.txt")
    assert [question for question, _answer in list_active_riddles()] == questions


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (r'{"question": "半\ud83d", "answer": "字"}', "U+D83D"),
        (r'{"question": "空\u0000", "answer": "字"}', "U+0000"),
        ('{"question": "没有答案"}', "no answer"),
        ('{"answer": "字"}', "no question"),
        ('{"question": "甲", "choices": ["山", "水"], "label": 2}', "matches none"),
        ('{"question": "甲", "choices": ["山", "水"], "label": 0, "answer": "水"}', "points to"),
        ('{"question": ["甲"], "answer": "字"}', "list or object"),
        ('{"question": "甲", "answer": "字", "split": "exam"}', "Invalid split"),
        ('{"question": "甲", ', "not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(json.dumps({"question": "长" * 2001, "answer": "字"}), "limit", id="long"),
    ],
)
def test_invalid_row_is_rejected_and_other_rows_are_stored(line, reason):
    report = import_rows(encode_jsonl([FISH]) + f"\n{line}\n".encode() + encode_jsonl([HORSE]))
    assert (report.read, report.added, report.rejected) == (3, 2, 1)
    (entry,) = report.problems
    assert (entry["file"], entry["row"]) == ("riddles.jsonl", 3)
    assert reason in entry["reason"]


@pytest.mark.parametrize(
    ("file_name", "content", "reason"),
    [
        ("a.csv", b"", "contains no riddles"),
        ("a.csv", "甲,乙\n丙,丁".encode(), "which columns"),
        ("a.csv", b"question,answer\n", "contains no riddles"),
        ("a.csv", b'question,answer\n"open,x\nb,c\n', "quotation mark"),
        ("a.csv", "question,谜面,answer\na,b,c".encode(), "Two columns"),
        ("a.xlsx", b"not a workbook", "cannot be opened"),
        ("a.pdf", b"%PDF", "xlsx, xls, CSV"),
    ],
)
def test_invalid_file_error_names_file_and_reason(file_name, content, reason):
    with pytest.raises(ApplicationError, match=f"{file_name}.*{reason}"):
        import_rows(content, file_name)


@given(
    st.sampled_from(["a.csv", "a.jsonl", "a.xlsx"]),
    st.sampled_from([b"", b"question,answer\n", b'{"question":']),
    st.one_of(st.binary(), st.text('甲,"\n\r;{}[]:1').map(str.encode)),
)
def test_read_tables_returns_rows_or_error_for_any_bytes(file_name, prefix, suffix):
    try:
        tables = read_tables(SourceFile(file_name, prefix + suffix))
    except ApplicationError as error:
        assert str(error).startswith(file_name)
    else:
        assert any(table.rows or table.error for table in tables)


FUZZ_TOKENS = [
    *("question", "answer", "label", "choices", "choice0", "choice1", "谜面"),
    *("什么鱼？", "木鱼", "1", "A", "答案：", "[", "['", '"', "\0", "\ud800"),
]
JSON_VALUES = st.recursive(
    st.sampled_from(FUZZ_TOKENS) | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from([*FUZZ_TOKENS, "stem", "text"]), inner, max_size=4)
    ),
    max_leaves=12,
)
FILE_CONTENTS = (
    st.binary(max_size=60)
    | st.lists(
        st.sampled_from([*FUZZ_TOKENS[:-1], ",", ",", "\t", "\n", "\n", "\r"]), max_size=30
    ).map(lambda parts: "".join(parts).encode())
    | st.lists(JSON_VALUES, max_size=3).map(lambda rows: "\n".join(map(json.dumps, rows)).encode())
)


@given(FILE_CONTENTS, st.sampled_from(["csv", "txt", "json", "html", "xlsx"]))
@example(rb'[["\ud800", "a"]]', "json")
def test_preview_of_any_file_is_storable_and_counts_all_rows(content, suffix):
    with suppress(ApplicationError):
        for table in read_tables(SourceFile(f"a.{suffix}", content)):
            preview = build_preview(table)
            assert preview["problem"] or preview["read"] == preview["cleaned"] == len(table.rows)
            # encode() fails on a lone surrogate. PostgreSQL rejects those and NUL in JSON.
            encoded = json.dumps(preview, ensure_ascii=False).encode()
            assert rb"\u0000" not in encoded.replace(rb"\\", b"")
