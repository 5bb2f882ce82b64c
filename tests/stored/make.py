"""Write a database and a backup with one version, for all later versions to open.

    python -m tests.stored.make CHECKOUT tests/stored/NAME

CHECKOUT runs on this interpreter. The shell scripts below import its internal modules, so use the
make.py of the same version. The riddles are model-written or generated; the users and the quiz
answers are simulated.
"""

import hashlib
import json
import lzma
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.live_site import LiveSite, SiteClient
from tests.support.pages import parse_hidden_fields
from tests.support.processes import wait_until
from tests.support.samples import (
    FISH,
    HORSE,
    STARTER_PATH,
    build_leaky_teasers,
    generate_rows,
    parse_jsonl,
)
from tests.support.stub_site import LAYOUTS, StubSite, render_page

OFFENSIVE_TEASER = {
    "type": "teaser",
    "question": "乡巴佬进城为什么总抬着头？",
    "answer": "楼太高",
    "distractors": ["脖子疼", "帽子紧", "在等雨", "找星星"],
}
OTHER_DISTRACTORS = ["沙发", "衣柜", "屏风", "书架"]
# The site builds a search index only for thousands of riddles.
BUILD_SEARCH_INDEXES = """
from riddles.models import Collection
from riddles.services.search import build_search_index
from riddlesmith.progress import ignore_progress
for collection in Collection.objects.order_by("id"):
    build_search_index(collection, ignore_progress)
"""
GLYPH_QUESTION = "一人靠在树旁"
# A trained model embeds 3 MB of dictionary tables, however few riddles it is trained on. This keeps
# only the rows for the characters in use, and stores the model with the checkout's own serializer.
PRUNE_GLYPH_MODEL = f"""
from dataclasses import replace
import numpy as np
from evaluation.models import TrainedGlyph
from evaluation.solvers.glyph.solver import GlyphSolver
from evaluation.solvers.glyph.tables import Table, encode_text
from riddles.models import Riddle
stored = TrainedGlyph.objects.get()
answers = sorted(set(Riddle.objects.filter(type="character").values_list("answer", flat=True)))
solver = GlyphSolver.from_bytes(bytes(stored.content))
model, selection = solver._fitted
used_keys = encode_text("{GLYPH_QUESTION}" + "".join(answers))
pruned = dict(
    structure=("parts", "decompositions"), dictionary=("synonyms", "collocations", "readings")
)
for group_name, table_names in pruned.items():
    group = getattr(model, group_name)
    for name in table_names:
        table = getattr(group, name)
        mask = np.isin(table.keys, used_keys)
        group = replace(group, **{{name: Table(table.keys[mask], table.values[mask])}})
    model = replace(model, **{{group_name: group}})
solver._fitted = model, selection
TrainedGlyph.objects.update(content=solver.to_bytes(), candidates=answers)
"""


def query_row(site, sql):
    with closing(sqlite3.connect(site.sqlite_path)) as database:
        return database.execute(sql).fetchone()


def submit_form(client, path, **fields):
    response = client.post(path, data=fields)
    assert response.ok and "errorlist" not in response.text, response.text
    return response


def wait_for_jobs(site):
    sql = "SELECT 1 FROM jobs_job WHERE state IN ('queued', 'running')"
    wait_until(lambda: not query_row(site, sql))
    assert not query_row(site, "SELECT error FROM jobs_job WHERE state != 'done'")


def import_riddles(site, lead):
    site.import_rows(parse_jsonl(STARTER_PATH.read_bytes()))
    site.import_rows([FISH, HORSE, {"question": '𠮷 "a\\b"\t%s =1+1\u2028', "answer": "😀"}, {}])
    site.import_rows(
        [
            *build_leaky_teasers(90),
            OFFENSIVE_TEASER,
            *generate_rows(5, "other", distractors=OTHER_DISTRACTORS),
            *generate_rows(1, "other", seed=1, distractors=OTHER_DISTRACTORS[:2]),
            *generate_rows(1, "character", distractors=list("甲乙丙丁")),
        ]
    )
    pairs = [(row["question"] + "？", row["answer"]) for row in generate_rows(5, "teaser", seed=1)]
    with StubSite({"/": render_page(LAYOUTS["labelled"](pairs))}) as server:
        site.run_command("crawl", server.url + "/", "--collection", "crawled")
    submit_form(lead, "/collection/", name="main")


def edit_riddles(site, lead, annotator):
    """Write, flag, drop and edit, so that the history has changes to undo."""
    wait_until(lambda: annotator.get_next_card()["suggestions"])
    card = annotator.get_next_card()
    assert annotator.post_distractors(card, [text for text, _kind in card["suggestions"][:4]]).ok
    riddle_id = annotator.get_next_card()["id"]
    submit_form(annotator, "/queues/write/skip/", riddle=riddle_id, reason="stuck")
    submit_form(lead, "/riddles/2/flag/", kind="overlap", note="试一试")

    sql = "SELECT MIN(id) FROM riddles_riddle WHERE type = 'other' AND distractors != '[]'"
    (other_id,) = query_row(site, sql)
    submit_form(lead, f"/riddles/{other_id}/flag/", kind="garbled", note="看不懂")
    submit_form(lead, f"/riddles/{other_id + 1}/drop/", version=1)
    sql = f"SELECT question, answer FROM riddles_riddle WHERE id = {other_id + 2}"
    question, answer = query_row(site, sql)
    fields = {"question": question, "answer": answer, "type": "other", "explanation": "改过一次"}
    submit_form(lead, f"/riddles/{other_id + 2}/edit/", version=1, **fields)


def build_releases(site, lead, annotator):
    """Freeze `v1`, and build `draft` with one checked item and one rejected option."""
    site.run_command("release", "v1")
    site.run_command("release", "draft", "--draft", "--seed", 1)
    plan = {"release": 2, "types": "teaser", "splits": "train", "checks": 2, "attention": 0}
    submit_form(lead, "/dashboard/1/checking/", **plan)
    wait_for_jobs(site)
    page = annotator.get("/check/").text
    verdict_path = re.search(r'action="(/check/\d+/)"', page)[1]
    submit_form(annotator, verdict_path, **parse_hidden_fields(page) | {"kind": "overlap"})
    item_id, choices, label = query_row(
        site,
        "SELECT id, choices, label FROM riddles_item "
        "WHERE release_id = 2 AND type = 'character' AND split = 'train' ORDER BY id",
    )
    submit_form(lead, f"/items/{item_id}/swap/", option=json.loads(choices)[label - 1])


def submit_run(site, token, solver):
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": solver}
    request = {"release": "v1", "solver": solver}
    assert SiteClient(site).post("/api/jobs/", json=request, headers=headers).ok


def evaluate_release(site, lead, token):
    submit_run(site, token, "frequency")
    design = {"design": "baselines", "solvers": "longest", "seeds": "0"}
    submit_form(lead, "/evaluate/experiments/", key="e", release=1, **design)
    site.run_command("add_model", "served", "--url", "http://localhost:8080/v1", "--model", "any")
    wait_for_jobs(site)


def simulate_study(site, lead):
    """Complete one quiz, and return the path of another that stops at its second question."""
    study = {"name": "simulated", "mix": "equal", "size": 4, "people": 2, "seed": 0}
    submit_form(lead, "/studies/", key="s", release=1, **study)
    paths = re.findall(r"/quiz/[\w-]+/", lead.get("/studies/1/links.csv").text)
    for path, step_count in zip(paths, (6, 3), strict=True):
        participant = SiteClient(site)
        page = submit_form(participant, path, native="yes", unaided="on", consent="on").text
        for _ in range(step_count):
            page = submit_form(participant, path, **parse_hidden_fields(page) | {"choice": 1}).text
    return paths[1]


def queue_jobs(site, lead, token):
    """Leave an import, a run and a scan queued, by restarting the site without workers."""
    submit_form(lead, "/import/", collection="main", text="谜面,谜底\n什么珠子越拨越清楚？,算盘珠")
    wait_for_jobs(site)
    site.kill_processes()
    site.start_server("serve")
    (import_id,) = query_row(site, "SELECT MAX(id) FROM riddles_import")
    submit_form(lead, f"/import/{import_id}/confirm/", action="import")
    submit_run(site, token, "longest")
    # Not `main`, where a later version's scan would flag OFFENSIVE_TEASER before a freeze does.
    submit_form(lead, "/collection/", name="crawled")
    submit_form(lead, "/review/scan/")


def populate_site(site):
    """Return the metadata that the tests compare a later version with."""
    site.start_server()
    lead = site.register_lead()
    token = lead.create_token()
    import_riddles(site, lead)
    annotator = site.invite_user(lead, "annotator")
    submit_form(annotator, "/collection/", name="main")
    edit_riddles(site, lead, annotator)
    build_releases(site, lead, annotator)
    evaluate_release(site, lead, token)
    quiz_path = simulate_study(site, lead)
    assert lead.get("/reports/1/").ok
    site.run_command("solve", GLYPH_QUESTION)  # The first call trains the model.
    site.run_command("shell", "-c", PRUNE_GLYPH_MODEL)
    solution = json.loads(site.run_command("solve", GLYPH_QUESTION, "--json").stdout)
    site.run_command("shell", "-c", BUILD_SEARCH_INDEXES)
    queue_jobs(site, lead, token)
    site.kill_processes()

    site.run_command("export", "v1", "--out", export_directory := site.directory / "v1")
    return {
        "token": token,
        "unfinished_quiz": quiz_path,
        "files": {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(export_directory.glob("*.jsonl"))
        },
        "manifest": json.loads((export_directory / "manifest.json").read_text()),
        "glyph": {
            "question": solution["question"],
            "probabilities": {row["answer"]: row["probability"] for row in solution["guesses"]},
        },
    }


def remove_host_data(site):
    """Delete the workers' names, which contain the host name, and the cookies' key and state."""
    with closing(sqlite3.connect(site.sqlite_path)) as database:
        database.executescript(
            "DELETE FROM jobs_worker; UPDATE jobs_job SET worker = ''; "
            "DELETE FROM django_session; DELETE FROM accounts_sitekey; VACUUM"
        )


def write_fixture(checkout, output_directory):
    output_directory.mkdir()
    program = [sys.executable, str(checkout / "manage.py")]
    # With PYTHONPATH, child processes import the checkout rather than the installed package.
    environment = {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}
    with (
        tempfile.TemporaryDirectory() as site_directory,
        LiveSite(Path(site_directory), program, **environment) as site,
    ):
        metadata = populate_site(site)
        remove_host_data(site)
        compressed_database = lzma.compress(site.sqlite_path.read_bytes())
        site.run_command("backup", backup_path := output_directory / "backup.zip")
    backup_path.chmod(0o644)
    (output_directory / "riddlesmith.sqlite3.xz").write_bytes(compressed_database)
    metadata_json = json.dumps(metadata, ensure_ascii=False, indent=2)
    (output_directory / "metadata.json").write_text(metadata_json + "\n")


if __name__ == "__main__":
    write_fixture(*(Path(argument).resolve() for argument in sys.argv[1:]))
