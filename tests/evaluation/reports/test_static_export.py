import io
import re
import zipfile
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError

from tests.evaluation.helpers import get_table_texts, list_test_items, upload_run
from tests.support.actions import run_command


def test_static_report_is_self_contained_and_equals_downloads(
    release, reviewer, make_client, tmp_path
):
    run = upload_run(release, "50% & #1_$x$ ~^ \\input{x}", [0])
    for design in ("baselines", "transfer", "distractors"):
        for solver in ("random", "longest"):
            run_command("experiment", "v1", "--design", design, "--solver", solver)
    assert [row[0] for row in get_table_texts(release, "transfer")[:2]] == ["longest", "random"]
    run_command("report", "v1", "--out", tmp_path)
    for page in tmp_path.glob("*.html"):
        for url in re.findall('(?:href|src)="([^"#]+)', page.read_text()):
            assert (tmp_path / url).is_file()
    errors_page = (tmp_path / f"errors-{run.pk}.html").read_text()
    assert list_test_items(release)[0].question in errors_page
    for chart, text in (("transfer", "Tested on"), ("distractors", "Chance"), ("types", "50.0%")):
        assert text in ElementTree.parse(tmp_path / "charts" / f"{chart}.svg").getroot().itertext()

    client, url = make_client(reviewer), f"/reports/{release.pk}/"
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{url}download/").getvalue()))
    for name in archive.namelist():
        assert archive.read(name) == (tmp_path / name).read_bytes()
        if name.startswith(("tables/", "charts/")) and name != "tables/all.tex":
            assert client.get(url + name).content == archive.read(name)


def test_report_replaces_earlier_report_but_no_other_file(release, tmp_path):
    run, index_path = upload_run(release, "model", [0]), tmp_path / "index.html"
    errors_path = tmp_path / f"errors-{run.pk}.html"
    index_path.write_text("mine")
    for arguments in (("report", "v1"), ("reproduce",)):
        with pytest.raises(CommandError, match=r"index\.html"):
            run_command(*arguments, "--out", tmp_path)
    assert index_path.read_text() == "mine"

    notes_path = index_path.rename(tmp_path / "notes.html")
    run_command("report", "v1", "--out", tmp_path)
    assert errors_path.exists()
    run.delete()
    run_command("report", "v1", "--out", tmp_path)
    assert notes_path.exists() and not errors_path.exists()
