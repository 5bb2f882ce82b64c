"""JSONL exports, from the command and from the Django admin."""

import io
import zipfile

import pytest

from riddles.models import Item, Riddle
from riddles.releases.export import export_release_files
from riddlesmith.exceptions import ApplicationError
from tests.support.actions import import_rows, make_release, run_command
from tests.support.samples import STARTER_PATH, generate_rows, parse_jsonl

pytestmark = pytest.mark.django_db


def post_export_action(client, model_name, ids):
    form = {"action": "export_jsonl", "_selected_action": ids}
    return client.post(f"/admin/riddles/{model_name}/", form)


def test_export_rejects_items_that_do_not_match_the_hash():
    import_rows(generate_rows(20))
    release = make_release()
    Item.objects.update(label=0)
    with pytest.raises(ApplicationError, match="no longer match its hash"):
        export_release_files(release)


def test_export_writes_literal_characters_and_round_trips(tmp_path):
    options = ["1/2", "𠮷", "=1+1", '行\u2028"分\\隔']
    row = {"type": "teaser", "question": "甲\n乙²？", "answer": "木鱼（法器）"}
    import_rows(STARTER_PATH.read_bytes())
    import_rows([row | {"distractors": options}])
    original = run_command("release", "v1", "--json")
    run_command("export", "v1", "--out", tmp_path)
    paths = sorted(tmp_path.glob("*.jsonl"))
    content = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert len(content.splitlines()) == original["items"]
    assert all(text in content for text in ["木鱼", *options[:3]])

    run_command("import_riddles", *paths, "--collection", "copy")
    copy = run_command("release", "v1", "--collection", "copy", "--distractors", "keep", "--json")
    assert copy["hash"] == original["hash"]


def test_admin_exports_selected_release_and_riddles(lead, make_client):
    import_rows(generate_rows(20))
    client, release = make_client(lead), make_release()
    response = post_export_action(client, "release", [release.pk])
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    assert {name: archive.read(name) for name in archive.namelist()} == export_release_files(
        release
    )

    ids, uids = zip(*Riddle.objects.order_by("id").values_list("id", "uid")[:2], strict=True)
    records = parse_jsonl(post_export_action(client, "riddle", ids).getvalue())
    assert tuple(record["id"] for record in records) == uids


def test_admin_rejects_export_of_draft(lead, make_client):
    import_rows(generate_rows(20))
    response = post_export_action(make_client(lead), "release", [make_release(freeze=False).pk])
    assert "still a draft" in response.text
