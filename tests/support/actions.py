"""Common setup steps for tests that run Django in their own process."""

import io
import json

from django.core.management import call_command

from riddles.imports.services import import_riddles
from riddles.imports.sources import SourceFile
from riddles.models import Collection, Riddle
from riddles.releases.services import build_release, create_release
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.runner import run_job
from tests.support.pages import build_submission, parse_editor_card, send_submission
from tests.support.samples import encode_jsonl


def import_rows(rows, file_name="riddles.jsonl", collection="main", **options):
    """Import `rows`, given as dicts or as a file's bytes."""
    content = rows if isinstance(rows, bytes) else encode_jsonl(rows)
    return import_riddles([SourceFile(file_name, content)], collection, **options)


def get_riddle(row):
    return Riddle.objects.get(question=row["question"], answer=row["answer"])


def get_distractor_texts(row):
    return [distractor["text"] for distractor in get_riddle(row).distractors]


def make_release(name="v1", freeze=True, collection="main", **settings):
    release = create_release(Collection.get_by_name(collection), name, **settings)
    return build_release(release, freeze=freeze)


def run_queued_jobs():
    """Run jobs in this process until none is queued, including those that they enqueue."""
    while job := Job.objects.filter(state=Job.State.QUEUED).order_by("id").first():
        run_job(job.pk, "test")


def run_command(*arguments):
    """Run a management command and return its stdout, parsed if `--json` is an argument."""
    stdout = io.StringIO()
    call_command(*map(str, arguments), stdout=stdout, stderr=io.StringIO())
    return json.loads(stdout.getvalue()) if "--json" in arguments else stdout.getvalue()


def post_json(client, path, body, **options):
    return client.post(path, json.dumps(body), "application/json", **options)


def get_next_card(client):
    return parse_editor_card(client.get("/write/").text)


def post_distractors(client, options, card=None, **fields):
    """Submit `options` as the editor does, and resubmit once to acknowledge warnings."""
    submission = build_submission(card or get_next_card(client), options, **fields)
    return send_submission(lambda body: post_json(client, "/write/submit/", body), submission)
