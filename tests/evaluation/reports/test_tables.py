import csv
import io
import re
import shutil
import subprocess

import pytest

from evaluation.reports.tables import (
    Cell,
    Table,
    render_csv,
    render_latex,
    render_latex_document,
    render_markdown,
)

SPECIAL_TEXTS = ["[a] *b* | c", "=1+1", "50% & #1_$x$ ~^ \\input{x}", "<b>鱼</b>\n\n二"]


def build_table(name="t", repeat_count=1):
    estimate = Cell("5%", "1–9", {"": 0.05, "low": 0.01})
    rows = [[Cell(text), estimate] for text in SPECIAL_TEXTS * repeat_count]
    return Table(name, SPECIAL_TEXTS[2], ["谁", "分"], rows, SPECIAL_TEXTS[3])


def test_render_csv_escapes_formulas_and_splits_intervals():
    rows = list(csv.reader(io.StringIO(render_csv(build_table()).removeprefix("\ufeff"))))
    assert (rows[0], rows[2]) == (["谁", "分", "分 low"], ["'=1+1", "0.05", "0.01"])


def test_render_markdown_escapes_pipes_and_html():
    lines = [line for line in render_markdown(build_table()).splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", line)) for line in lines] == [3] * 6
    assert "<b>" not in "".join(lines)


@pytest.mark.skipif(not shutil.which("xelatex"), reason="XeLaTeX is not installed.")
def test_render_latex_output_compiles(tmp_path):
    tables = [build_table(), build_table("long", 20)]
    for table in tables:
        (tmp_path / f"{table.name}.tex").write_text(render_latex(table))
    (tmp_path / "all.tex").write_text(render_latex_document(tables))
    command = ["xelatex", "-halt-on-error", "-interaction=batchmode", "all"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "all.pdf").exists()
