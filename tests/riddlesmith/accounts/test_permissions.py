"""The exact status of every URL, on real objects, for each role and for visitors without one."""

import re

import pytest
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from annotation.models import CheckPlan, Sitting, Submission
from crawler.models import Crawl
from evaluation.models import Experiment, ModelSource, Run
from riddles.models import Change, Flag, Import
from riddlesmith.accounts.models import Link, Token, User
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.runner import run_job
from tests.support.actions import (
    build_submission,
    get_next_card,
    import_rows,
    make_release,
    post_distractors,
    post_json,
)
from tests.support.samples import FISH_OPTIONS, HORSE_OPTIONS, generate_rows

pytestmark = pytest.mark.django_db

ROLE_RANKS = {"anonymous": 0, "participant": 0, "annotator": 1, "reviewer": 2, "lead": 3}
# URL templates by (minimum role, method, expected status). The method JSON is a POST with a JSON
# body. "a/{,b/}" expands to a/ and a/b/, and <name> is a key of `create_objects`.
URL_TEMPLATES = {
    ("anonymous", "GET", 200): "login/ join/<invitation>/ healthz quiz/<quiz>/{,fonts.css}",
    ("anonymous", "POST", 200): "quiz/<quiz>/withdraw/",
    ("anonymous", "POST", 302): "logout/ language/ resubmit/unknown/ quiz/<quiz>/{,report/}",
    ("annotator", "GET", 200): "{,write/,check/,account/,evaluate/solve/} riddles/{,<riddle>/}",
    ("annotator", "JSON", 200): "write/{check/,submit/,keep/,back/}",
    ("annotator", "POST", 302): """
        collection/ check/<item>/ queues/write/{skip/,unskip/,flag/} riddles/<riddle>/flag/
        changes/<change>/undo/ account/tokens/<token>/revoke/
    """,
    ("reviewer", "GET", 200): """
        review/{,drafts/,flags/,flags/<flag>/,sets/,sets/next/} import/<import>/{,refused.csv}
        releases/ releases/<release>/{,download/,audit/,export/hf/,compare/<draft>/}
        jobs/{,workers/,<job>/} evaluate/{,fields/,upload/,experiments/,experiments/<experiment>/}
        evaluate/runs/<run>/{,predictions/}
        reports/<release>/{,errors/,items/,tables/types.csv,charts/types.svg,download/}
        api/{solvers/,schema/,docs/} api/releases/{,<release>/,<release>/problems/}
        api/jobs/{,<run>/,<run>/metrics/,<run>/predictions/} api/experiments/{,<experiment>/}
    """,
    ("reviewer", "GET", 302): "reports/",
    ("reviewer", "POST", 200): "account/tokens/",
    ("reviewer", "POST", 302): """
        review/{scan/,cross-check/,drafts/settle/} review/flags/{settle/,<flag>/settle/}
        review/sets/{approve/,<submission>/} riddles/<riddle>/{edit/,drop/,merge/}
        items/<item>/swap/
        jobs/<job>/{cancel/,retry/} queues/flags/unskip/ evaluate/solve/train/
        evaluate/runs/<cancelled_run>/{cancel/,retry/,delete/}
        evaluate/experiments/<experiment>/{cancel/,retry/} reports/items/<frozen_item>/flag/
        releases/<release>/audit/tokenizer/
    """,
    ("reviewer", "JSON", 200): """
        api/jobs/<cancelled_run>/{cancel/,retry/} api/experiments/<experiment>/{cancel/,retry/}
    """,
    ("reviewer", "JSON", 201): "api/jobs/{,upload/} api/experiments/",
    ("lead", "GET", 200): """
        import/{,crawls/,crawls/<crawl>/} review/terms/ dashboard/{,rewrites/} team/
        studies/{,plan/,sittings/<sitting>/code.svg} studies/<study>/{,agreement/,results.csv}
        collections/ evaluate/{models/,reproduce/}
        admin/{,password_change/,password_change/done/,jsi18n/}
        admin/riddles/ admin/riddles/riddle/{,<riddle>/history/,<riddle>/change/}
        admin/riddles/release/{,<release>/history/,<release>/change/}
    """,
    ("lead", "GET", 302): """
        admin/login/ admin/riddles/{riddle/<riddle>/,release/<release>/}
        admin/r/<riddle_content_type>/<riddle>/
    """,
    ("lead", "GET", 404): "admin/unknown/",
    # The admin is read-only.
    ("lead", "GET", 403): """
        admin/autocomplete/ admin/riddles/riddle/{add/,<riddle>/delete/}
        admin/riddles/release/{add/,<release>/delete/}
    """,
    ("lead", "POST", 403): "admin/riddles/{riddle/<riddle>,release/<release>}/change/",
    ("lead", "POST", 200): "team/{invite/,<member>/reset/}",
    ("lead", "POST", 302): """
        import/{starter/,<upload>/confirm/,<import>/undo/} review/terms/{add/,remove/}
        import/crawls/<crawl>/{cancel/,retry/,import/} releases/new/
        releases/<draft>/{update/,freeze/,discard/,licence/} dashboard/plans/<plan>/stop/
        dashboard/<collection>/{rewrites/,writing/,checking/,embed/} studies/sittings/<sitting>/
        studies/<study>/{close/,delete/,links/} team/{links/<link>/revoke/,<member>/}
        evaluate/{models/<source>/remove/,reproduce/measure/} admin/logout/
        collections/<collection>/{rename/,delete/}
    """,
}


def expand_braces(template):
    prefix, alternatives, suffix = re.fullmatch(r"([^{]*)\{?([^}]*)\}?(.*)", template).groups()
    return [f"/{prefix}{alternative}{suffix}" for alternative in alternatives.split(",")]


CASES = [
    (*key, url)
    for key, templates in URL_TEMPLATES.items()
    for template in templates.split()
    for url in expand_braces(template)
]


def iter_routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).removeprefix("^")
        if isinstance(pattern, URLResolver):
            yield from iter_routes(pattern.url_patterns, route)
        else:
            yield route


def fill_template(template, values):
    return re.sub(r"<(\w+)>", lambda match: str(values[match[1]]), template)


def run_latest_job(kind):
    run_job(Job.objects.filter(kind=kind).latest("id").pk, "test")


def create_objects(user, make_client):
    """Create an object for each URL parameter, owned by `user`; return ids and request bodies."""
    client, lead = make_client(user), make_client(User.objects.create(username="a", role="lead"))
    import_rows(generate_rows(100) + generate_rows(20, "teaser"))
    other_user = User.objects.create(username="b")
    post_distractors(make_client(other_user), FISH_OPTIONS)
    submission = Submission.objects.get()
    riddle, collection = submission.riddle, submission.riddle.collection
    post_distractors(client, HORSE_OPTIONS)
    card = get_next_card(client)
    release, draft = make_release(), make_release("v2", freeze=False)
    item, frozen_item = (r.items.filter(type="character").first() for r in (draft, release))
    lead.post(f"/riddles/{release.items.last().riddle_id}/flag/", {"kind": "garbled"})
    flag = Flag.objects.filter(raised_by__isnull=False).get()
    lead.post("/import/", {"collection": "main", "text": "什么鱼不能吃？ 答案：木鱼"})
    run_latest_job("preview")
    lead.post("/review/terms/add/", {"terms": "木鱼"})

    plan = {"release": draft.pk, "types": "character", "splits": item.split, "checks": 1}
    lead.post(f"/dashboard/{collection.pk}/checking/", plan := plan | {"attention": 0})
    run_latest_job("queue_checks")
    study = {"key": "k", "name": "一", "mix": "random", "seed": 0, "size": 5, "people": 1}
    lead.post("/studies/", study | {"release": release.pk})
    sitting = Sitting.objects.get()
    Client().post(sitting.get_absolute_url(), {"native": "yes", "unaided": "on", "consent": "on"})

    run = {"release": "v1", "solver": "random"}
    experiment = {"release": "v1", "design": "baselines", "solvers": [{"solver": "random"}]}
    post_json(lead, "/api/jobs/", run)
    run_latest_job("evaluate")
    post_json(lead, "/api/jobs/", run)
    post_json(lead, "/api/experiments/", experiment)
    Job.objects.exclude(state="done").update(state="cancelled", created_by=user)
    job = Experiment.objects.get().job
    crawl = Crawl.objects.create(collection=collection, max_pages=1, max_depth=1, job=job)

    link, token = Link(role="annotator", created_by=other_user), Token(user=user, name="test")
    secrets = {"invitation": link.issue_secret(), "api_token": token.issue_secret()}
    objects = {
        "change": Change.objects.filter(actor=user).latest("id"),
        "collection": collection,
        "crawl": crawl,
        "draft": draft,
        "experiment": Experiment.objects.get(),
        "flag": flag,
        "frozen_item": frozen_item,
        "import": Import.objects.earliest("id"),
        "upload": Import.objects.latest("id"),
        "item": item,
        "job": job,
        "link": link,
        "member": other_user,
        "plan": CheckPlan.objects.get(),
        "release": release,
        "riddle": riddle,
        "riddle_content_type": ContentType.objects.get_for_model(riddle),
        "run": Run.objects.earliest("id"),
        "cancelled_run": Run.objects.latest("id"),
        "sitting": sitting,
        "source": ModelSource.objects.create(name="test"),
        "study": sitting.study,
        "submission": submission,
        "token": token,
    }
    values = {name: instance.pk for name, instance in objects.items()} | secrets
    values["quiz"] = sitting.secret

    riddle.refresh_from_db()
    version, flag_form = {"version": riddle.version}, {"kind": "garbled"}
    submit = build_submission(card, ["长颈鹿", "电风扇", "向日葵", "图书馆"])
    with transaction.atomic():
        findings = post_json(client, "/write/submit/", submit).json().get("findings", [])
        transaction.set_rollback(True)
    test_item = release.items.filter(split="test").first()
    predictions = [{"id": test_item.uid, "choice": test_item.answer}]
    bodies = {
        "/collection/": {"name": "main"},
        "/write/check/": {"facts": card["facts"], "texts": FISH_OPTIONS},
        "/write/submit/": submit | {"seen": [finding["key"] for finding in findings]},
        "/write/keep/": {"riddle": card["id"]},
        "/check/<item>/": {"kind": "overlap", "seen": item.fingerprint},
        "/queues/write/skip/": {"riddle": card["id"], "reason": "stuck"},
        "/queues/write/flag/": flag_form | {"riddle": card["id"]},
        "/riddles/<riddle>/flag/": flag_form,
        "/reports/items/<frozen_item>/flag/": flag_form,
        "/riddles/<riddle>/edit/": version
        | {"question": riddle.question, "answer": riddle.answer, "type": riddle.type},
        "/riddles/<riddle>/drop/": version,
        "/riddles/<riddle>/merge/": version | {"into": frozen_item.uid},
        "/collections/<collection>/rename/": {"name": "renamed"},
        "/collections/<collection>/delete/": {"confirmation": "main"},
        "/review/sets/<submission>/": version,
        "/review/sets/approve/": {"ticked": submission.pk},
        "/review/flags/settle/": {"action": "dismiss", "ticked": flag.pk},
        "/review/flags/<flag>/settle/": {"action": "dismiss", "version": flag.riddle.version},
        "/review/drafts/settle/": {"action": "accept"},
        "/review/terms/add/": {"terms": "木马"},
        "/review/terms/remove/": {"term": "木鱼"},
        "/items/<item>/swap/": {"option": item.choices[item.label - 1]},
        "/account/tokens/": {"name": "script"},
        "/api/jobs/": run,
        "/api/jobs/upload/": {"release": "v1", "name": "model", "predictions": predictions},
        "/api/experiments/": experiment,
        "/import/<upload>/confirm/": {"action": "import"},
        "/releases/new/": {"name": "v3", "mode": "balanced", "choices": 5, "seed": 0}
        | {"collection": collection.pk},
        "/dashboard/<collection>/rewrites/": {"stop": 1},
        "/dashboard/<collection>/writing/": {"queued_types": "teaser"},
        "/dashboard/<collection>/checking/": plan,
        "/studies/sittings/<sitting>/": {"action": "renew"},
        "/studies/<study>/links/": {"count": 1, "key": "links"},
        "/team/invite/": {"role": "annotator"},
    }
    return values, bodies


def send_request(client, method, url, body):
    """Send a request and roll back its effects."""
    with transaction.atomic():
        if method == "JSON":
            response = post_json(client, url, body)
        else:
            response = client.generic("GET", url) if method == "GET" else client.post(url, body)
        response.getvalue()  # A streamed response queries the database as it is read.
        transaction.set_rollback(True)
    return response


def get_denied_status(role, method, url):
    if ROLE_RANKS[role]:
        return 403
    is_api = url.startswith("/api/") and url != "/api/docs/"
    return 401 if is_api or method == "JSON" else "login"


def test_url_templates_cover_every_route():
    urls = (re.sub(r"<\w+>", "1", url) for *_key, url in CASES)
    assert {resolve(url).route for url in urls} == set(iter_routes(get_resolver().url_patterns))


@pytest.mark.parametrize("role", ROLE_RANKS)
def test_every_url_returns_exact_status_for_role(make_client, role):
    user = User.objects.create(username="user", role=role if ROLE_RANKS[role] else "annotator")
    values, bodies = create_objects(user, make_client)
    actual, expected = {}, {}
    for minimum_role, method, status, template in CASES:
        if ROLE_RANKS[role]:
            client = make_client(user)
        elif role == "participant":  # A quiz link must not work as any other credential.
            client = Client(headers={"Authorization": f"Bearer {values['quiz']}"})
            client.cookies["sessionid"] = values["quiz"]
        else:
            client = Client()
        url = fill_template(template, values)
        response = send_request(client, method, url, bodies.get(template, {}))
        is_login_redirect = response.status_code == 302 and "/login/?next=" in response.url
        actual[method, template] = "login" if is_login_redirect else response.status_code
        is_allowed = ROLE_RANKS[role] >= ROLE_RANKS[minimum_role]
        expected[method, template] = status if is_allowed else get_denied_status(role, method, url)

        policy = response.headers["Content-Security-Policy"]
        if response["Content-Type"] == "image/svg+xml":  # Matplotlib styles its shapes inline.
            policy = policy.replace("style-src 'unsafe-inline'", "")
        assert "default-src 'self'" in policy and "unsafe" not in policy, url
    assert actual == expected


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("role", ["anonymous", "annotator", "reviewer"])
def test_denial_depends_on_neither_method_nor_object(make_client, role, method):
    is_member = ROLE_RANKS[role]
    client = make_client(User.objects.create(username="user", role=role)) if is_member else Client()
    for minimum_role, _method, _status, template in CASES:
        if ROLE_RANKS[role] < ROLE_RANKS[minimum_role] and template != "/queues/flags/unskip/":
            response = client.generic(method, url := re.sub(r"<\w+>", "1", template))
            status = "login" if "/login/?next=" in response.get("Location", "") else None
            assert (status or response.status_code) == get_denied_status(role, method, url), url


def test_annotator_cannot_skip_in_review_queue(annotator, make_client):
    assert make_client(annotator).post("/queues/flags/skip/").status_code == 403


@pytest.mark.parametrize("value", ["", "\0", "9" * 40, "²", "-1"])
def test_malformed_query_parameter_is_ignored_or_rejected(lead, make_client, value):
    values, _bodies = create_objects(lead, make_client)
    names = ["q", "page", "type", "split", "show", "kind", "release", "solver", "state"]
    client, query = make_client(lead), dict.fromkeys(names, value)
    expected = {template: status for _role, method, status, template in CASES if method == "GET"}
    # The admin redirects on an unknown filter, and the API has no page for an invalid number.
    expected |= dict.fromkeys(expand_braces("admin/riddles/{riddle,release}/"), 302)
    if value:
        urls = "api/{releases,releases/<release>/problems,jobs,jobs/<run>/predictions,experiments}/"
        expected |= dict.fromkeys(expand_braces(urls), 404)
    if value == "\0":
        expected = dict.fromkeys(expected, 400)
    actual = {url: client.get(fill_template(url, values), query).status_code for url in expected}
    assert actual == expected


def test_post_without_csrf_token_is_rejected(lead):
    client = Client(enforce_csrf_checks=True)
    client.force_login(lead, "riddlesmith.accounts.sessions.ModelBackend")
    assert client.post("/team/invite/", {"role": "lead"}).status_code == 403
    assert client.post("/api/jobs/", "{}", "application/json").status_code == 403
