"""A check, a returned submission and a flag are stored after the user signs in again."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from annotation.models import Submission, Verdict
from annotation.services.item_checks import create_check_plan
from riddles.models import Flag
from riddlesmith.progress import ignore_progress
from tests.support.actions import import_rows, make_release, post_distractors
from tests.support.samples import FISH, FISH_OPTIONS, generate_rows


def read_hidden_inputs(form):
    inputs = form.css("input[type=hidden]")
    return {node.attributes["name"]: node.attributes["value"] or "" for node in inputs}


@pytest.mark.parametrize(
    ("path", "selector", "entered", "stored"),
    [
        (
            "/check/",
            "form.columns",
            {"faulty": "带鱼", "kind": "overlap"},
            Verdict.objects.filter(marked=["带鱼"]),
        ),
        (
            "/check/",
            "#flag form",
            {"kind": "garbled", "note": "错字"},
            Flag.objects.filter(reason="错字"),
        ),
        (
            "/review/sets/next/",
            "form.form",
            {"comment": "太容易"},
            Submission.objects.filter(comment="reviewer: 太容易"),
        ),
    ],
    ids=["check", "flag", "return"],
)
def test_input_survives_expired_session(
    path, selector, entered, stored, annotator_client, reviewer, make_client
):
    import_rows([*generate_rows(30), FISH])
    post_distractors(annotator_client, FISH_OPTIONS)
    draft = make_release(freeze=False)
    create_check_plan(draft, ignore_progress, ["teaser"], ["train", "validation", "test"], 1, 1, 0)
    reviewer.set_password("secret")
    reviewer.save()
    client = make_client(reviewer)
    form = LexborHTMLParser(client.get(path).text).css_first(selector)
    client.logout()

    response = client.post(form.attributes["action"], read_hidden_inputs(form) | entered)
    page = client.post(response.url, {"username": "reviewer", "password": "secret"}, follow=True)
    fields = read_hidden_inputs(LexborHTMLParser(page.text).css_first("main form"))
    assert client.post(page.redirect_chain[-1][0], fields, follow=True).request["PATH_INFO"] == path
    assert stored.all().exists()
