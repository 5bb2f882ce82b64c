"""The data of version 0.2, after an upgrade of its database and after a restore of its backup.

The tests share one site per parameter. The undo tests must precede the test that freezes the draft.
"""

import hashlib
import io
import json
import re
import sqlite3
import zipfile
from collections import Counter
from contextlib import closing

import psycopg2
import pytest

from riddles.text.normalization import get_search_key
from tests.stored.loading import (
    FIXTURE_ROOT,
    dump_site_rows,
    install_database,
    parse_column_value,
    read_database_rows,
    read_fixture_rows,
    read_metadata,
    select_original_columns,
)
from tests.support.live_site import PASSWORD, LiveSite, SiteClient
from tests.support.pages import parse_hidden_fields
from tests.support.processes import wait_until
from tests.support.samples import parse_jsonl

FIXTURE_DIRECTORY = FIXTURE_ROOT / "0.2"
METADATA = read_metadata(FIXTURE_DIRECTORY)
MAIN_COLLECTION_ID, FROZEN_RELEASE_ID, DRAFT_ID = 1, 1, 2
OFFENSIVE_TERM = "乡巴佬"
RECOMPUTED_TABLES = {"riddles_riddle", "riddles_tally", "riddles_searchindex", "riddles_posting"}
COUNTER_KEY_COLUMNS = ("collection_id", "state", "type", "lacking", "held")


@pytest.fixture(scope="module")
def original_rows(tmp_path_factory):
    rows = read_fixture_rows(FIXTURE_DIRECTORY, tmp_path_factory.mktemp("original"))
    assert rows.pop("accounts_sitekey") == []  # make.py deletes the key; the server creates one.
    return rows


@pytest.fixture(scope="module", params=["database", "backup"])
def live_site(request, tmp_path_factory):
    """Return a site that serves the fixture's data, and has no worker yet."""
    with LiveSite(tmp_path_factory.mktemp(request.param)) as site:
        if request.param == "database":
            install_database(site, FIXTURE_DIRECTORY)
        else:
            result = site.run_command("restore", FIXTURE_DIRECTORY / "backup.zip")
            assert "hash unchanged" in result.stderr
        site.start_server("serve")
        yield site


@pytest.fixture(scope="module")
def upgraded_rows(live_site):
    """Return the rows as they are before any request or job has changed them."""
    if "DATABASE_URL" in live_site.environment:
        return dump_site_rows(live_site)
    return read_database_rows(live_site.sqlite_path)


@pytest.fixture(scope="module")
def lead_client(live_site, upgraded_rows):
    """Start a worker, let it run the queued jobs, and sign in with the stored password."""
    live_site.spawn_command("worker", "--queue", "default", "--queue", "gpu")
    client = SiteClient(live_site)
    client.get("/login/")
    credentials = {"username": "lead", "password": PASSWORD}
    assert client.post("/login/", data=credentials, allow_redirects=False).status_code == 302
    assert client.post("/collection/", data={"name": "main"}).ok
    wait_for_jobs(live_site)
    return client


def select_rows(site, table, **conditions):
    """Return the rows of `table` in the running site whose columns equal `conditions`."""
    if database_url := site.environment.get("DATABASE_URL"):
        connection = psycopg2.connect(database_url)
    else:
        connection = sqlite3.connect(site.sqlite_path)
    with closing(connection):
        cursor = connection.cursor()
        cursor.execute(f"SELECT * FROM {table} ORDER BY id")
        columns = [description[0] for description in cursor.description]
        rows = [dict(zip(columns, map(parse_column_value, row), strict=True)) for row in cursor]
    return filter_rows(rows, **conditions)


def filter_rows(rows, **conditions):
    return [row for row in rows if conditions.items() <= row.items()]


def wait_for_jobs(site):
    def list_states():
        return {job["state"] for job in select_rows(site, "jobs_job")}

    wait_until(lambda: not list_states() & {"queued", "running"})
    assert list_states() == {"done"}, site.log_path.read_text()


def get_page(client, path):
    response = client.get(path, allow_redirects=False)
    assert response.status_code == 200, path
    return response.text


def download_release(client, release_id):
    response = client.get(f"/releases/{release_id}/download/")
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def list_distractors(riddle):
    return [distractor["text"] for distractor in riddle["distractors"]]


def assert_counters_match_riddles(counters, riddles):
    totals, expected_totals = Counter(), Counter()
    for counter in counters:
        key = tuple(counter[column] for column in COUNTER_KEY_COLUMNS)
        totals.update({(key, column): counter[column] for column in ("riddles", "versions", "ids")})
    for riddle in riddles:
        key = tuple(riddle[column] for column in COUNTER_KEY_COLUMNS)
        values = {"riddles": 1, "versions": riddle["version"], "ids": riddle["id"]}
        expected_totals.update({(key, column): value for column, value in values.items()})
    assert totals == expected_totals


def test_upgrade_preserves_rows(original_rows, upgraded_rows):
    assert original_rows.keys() > RECOMPUTED_TABLES
    assert filter_rows(original_rows["riddles_flag"], state="open")
    for table in original_rows.keys() - RECOMPUTED_TABLES:
        expected_rows = original_rows[table]
        assert select_original_columns(upgraded_rows[table], expected_rows) == expected_rows, table


def test_upgrade_recomputes_only_derived_columns_of_other_riddles(original_rows, upgraded_rows):
    expected_riddles, distractor_counts = [], []
    for riddle in original_rows["riddles_riddle"]:
        derived_columns = {}
        if riddle["type"] == "other" and (distractors := list_distractors(riddle)):
            assert riddle["lacking"] and distractors[0] not in riddle["search_text"]
            distractor_counts.append(len(distractors))
            fields = [riddle[column] for column in ("question", "hint", "answer", "explanation")]
            derived_columns = {
                "lacking": len(distractors) < 4,
                "search_text": get_search_key("\n".join([*fields, *distractors])),
            }
        expected_riddles.append(riddle | derived_columns)
    assert distractor_counts == [4, 4, 4, 4, 4, 2]
    riddles = select_original_columns(upgraded_rows["riddles_riddle"], expected_riddles)
    assert riddles == expected_riddles


def test_upgrade_recomputes_counters_of_other_riddles(original_rows, upgraded_rows):
    counters, original_counters = upgraded_rows["riddles_tally"], original_rows["riddles_tally"]
    assert_counters_match_riddles(counters, upgraded_rows["riddles_riddle"])
    assert [counter for counter in counters if counter["type"] != "other"] == [
        counter for counter in original_counters if counter["type"] != "other"
    ]


def test_upgrade_deletes_only_outdated_search_index(original_rows, upgraded_rows):
    outdated_index, valid_index = original_rows["riddles_searchindex"]
    assert outdated_index["collection_id"] == MAIN_COLLECTION_ID
    assert upgraded_rows["riddles_searchindex"] == [valid_index]
    expected_postings = filter_rows(original_rows["riddles_posting"], index_id=valid_index["id"])
    assert expected_postings and upgraded_rows["riddles_posting"] == expected_postings


def test_search_finds_imported_distractors_of_other_riddles(lead_client, original_rows):
    expected_ids = {
        riddle["id"]
        for riddle in filter_rows(original_rows["riddles_riddle"], state="active")
        if "屏风" in list_distractors(riddle)
    }
    page = get_page(lead_client, "/riddles/?q=屏风")
    riddle_ids = set(map(int, re.findall(r'href="/riddles/(\d+)/"', page)))
    assert expected_ids and riddle_ids == expected_ids


def test_frozen_release_keeps_files_hash_and_swaps(lead_client):
    files = download_release(lead_client, FROZEN_RELEASE_ID)
    manifest, expected_manifest = json.loads(files.pop("manifest.json")), METADATA["manifest"]
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert digests == METADATA["files"]
    assert expected_manifest["distractors"] == "balanced"
    assert expected_manifest["hash"] and expected_manifest["swapped"]
    assert {key: manifest[key] for key in expected_manifest} == expected_manifest


def test_queued_jobs_run(live_site, lead_client, original_rows):
    queued_jobs = filter_rows(original_rows["jobs_job"], state="queued")
    assert [job["kind"] for job in queued_jobs] == ["import", "evaluate", "scan"]
    for job in queued_jobs:
        assert select_rows(live_site, "jobs_job", id=job["id"], state="done")
    assert not filter_rows(original_rows["riddles_riddle"], answer="算盘珠")
    assert select_rows(live_site, "riddles_riddle", answer="算盘珠")
    (run,) = select_rows(live_site, "evaluation_run", job_id=queued_jobs[1]["id"])
    test_item_count = METADATA["manifest"]["files"]["test.jsonl"]["items"]
    assert run["metrics"] and len(run["picks"]) == test_item_count


def test_stored_glyph_model_solves_without_training(live_site, upgraded_rows):
    expected = METADATA["glyph"]
    (original_model,) = select_rows(live_site, "evaluation_trainedglyph")
    guesses = json.loads(live_site.run_command("solve", expected["question"], "--json").stdout)[
        "guesses"
    ]
    probabilities = {guess["answer"]: guess["probability"] for guess in guesses}
    assert probabilities == pytest.approx(expected["probabilities"], abs=1e-4)
    (model,) = select_rows(live_site, "evaluation_trainedglyph")
    assert model["trained_at"] == original_model["trained_at"]


def test_quiz_resumes_and_accepts_answers(live_site, upgraded_rows):
    participant, path = SiteClient(live_site), METADATA["unfinished_quiz"]
    page = get_page(participant, path)
    assert "2 / 4" in page
    fields = parse_hidden_fields(page)
    assert "3 / 4" in participant.post(path, data=fields | {"choice": 1}).text


def test_api_accepts_stored_token(live_site, upgraded_rows):
    headers = {"Authorization": f"Bearer {METADATA['token']}"}
    response = SiteClient(live_site).get("/api/releases/", headers=headers)
    assert response.ok and METADATA["manifest"]["hash"] in response.text


def test_pages_open_before_and_after_audit_is_recomputed(live_site, lead_client, original_rows):
    def read_findings():
        return select_rows(live_site, "evaluation_audit", release_id=FROZEN_RELEASE_ID)[0][
            "findings"
        ]

    (audit,) = filter_rows(original_rows["evaluation_audit"], release_id=FROZEN_RELEASE_ID)
    assert "version" not in audit["findings"] and read_findings() == audit["findings"]
    run_id = filter_rows(original_rows["evaluation_run"], solver="frequency")[0]["id"]
    audit_path = f"/releases/{FROZEN_RELEASE_ID}/audit/"
    swaps_path = f"/releases/{FROZEN_RELEASE_ID}/?swapped"
    paths = [
        f"/evaluate/runs/{run_id}/",
        *(f"/reports/{FROZEN_RELEASE_ID}/{suffix}" for suffix in ("", "items/", "errors/")),
        audit_path,
        swaps_path,
        f"/releases/{DRAFT_ID}/",
    ]
    for path in paths:
        get_page(lead_client, path)
    wait_for_jobs(live_site)

    findings = read_findings()
    assert findings["version"] >= 2 and findings["probes"] and "reworded" in findings["straddling"]
    pages = {path: get_page(lead_client, path) for path in paths}
    assert "All probes" in pages[audit_path]
    swaps = METADATA["manifest"]["swapped"]
    assert any(f"<del>{swap['written']}</del>" in pages[swaps_path] for swap in swaps)


@pytest.mark.parametrize("action", ["write", "edit", "drop", "replace"])
def test_undo_reverts_stored_change(live_site, lead_client, original_rows, action):
    (change,) = filter_rows(original_rows["riddles_change"], action=action)
    assert lead_client.post(f"/changes/{change['id']}/undo/").ok
    assert select_rows(live_site, "riddles_change", id=change["id"], undone=True)
    assert change["edits"]
    for edit in change["edits"]:
        table = edit["model"].replace(".", "_")
        assert select_rows(live_site, table, id=edit["id"], **edit["before"]), edit
    riddles = select_rows(live_site, "riddles_riddle")
    assert_counters_match_riddles(select_rows(live_site, "riddles_tally"), riddles)


def test_freezing_stored_draft_applies_current_rules(live_site, lead_client, original_rows):
    original_items = filter_rows(original_rows["riddles_item"], release_id=DRAFT_ID)
    original_uids = {item["uid"] for item in original_items}
    swapped_uids = {item["uid"] for item in original_items if item["swapped"]}
    riddles = {
        riddle["uid"]: riddle
        for riddle in select_rows(live_site, "riddles_riddle")
        if riddle["uid"] in original_uids
    }
    (offensive_uid,) = (uid for uid in riddles if OFFENSIVE_TERM in riddles[uid]["question"])
    assert not riddles[offensive_uid]["held"]

    assert lead_client.post(f"/releases/{DRAFT_ID}/freeze/").ok
    wait_for_jobs(live_site)

    files = download_release(lead_client, DRAFT_ID)
    manifest = json.loads(files.pop("manifest.json"))
    items = {item["id"]: item for content in files.values() for item in parse_jsonl(content)}
    reasons = {record["id"]: record["reason"] for record in manifest["left_out"]}
    assert manifest["swapped"] == []
    assert offensive_uid not in items and reasons[offensive_uid] == "flagged"

    teasers = filter_rows(riddles.values(), type="teaser", held=False)
    unwritten_uids = {teaser["uid"] for teaser in teasers if not teaser["distractors"]}
    assert unwritten_uids and not unwritten_uids & items.keys()
    assert {reasons[uid] for uid in unwritten_uids} == {"needs_distractors"}

    # A held-out item may be excluded for a leak, which its split inherits from the frozen release.
    written_uids = {
        uid
        for uid, riddle in riddles.items()
        if riddle["type"] in ("teaser", "other") and riddle["distractors"] and not riddle["held"]
    } - {offensive_uid}
    train_uids = {item["uid"] for item in filter_rows(original_items, split="train")}
    assert written_uids & train_uids <= items.keys()
    assert {reasons[uid] for uid in written_uids - items.keys()} <= {"blind_leak"}
    assert swapped_uids & items.keys()
    assert {items[uid]["type"] for uid in written_uids & items.keys()} == {"teaser", "other"}
    for uid in written_uids & items.keys():
        options = zip(items[uid]["choices"], items[uid]["origins"], strict=True)
        written_options = [option for option in options if option[1] not in ("answer", "local")]
        expected_options = [(row["text"], row["origin"]) for row in riddles[uid]["distractors"]]
        assert sorted(written_options) == sorted(expected_options), uid

    frozen_manifest = download_release(lead_client, FROZEN_RELEASE_ID)["manifest.json"]
    assert json.loads(frozen_manifest)["hash"] == METADATA["manifest"]["hash"]
