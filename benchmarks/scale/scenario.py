"""The database rows that the measured URLs refer to, and the requests sent to them."""

import re
from dataclasses import dataclass, field
from typing import Any

from annotation.models import Draft, Sitting, Study, Submission
from annotation.selectors.editor import replace_distractors, serialize_card, serialize_findings
from annotation.selectors.queues import (
    get_check_plans,
    get_check_queue,
    get_open_flags,
    get_pending_submissions,
)
from annotation.selectors.subjects import build_riddle_subject
from annotation.services.submissions import lease_next_riddle
from benchmarks.scale.simulation import ensure_user
from crawler.models import Crawl
from evaluation.models import Experiment, ModelSource, Run
from riddles.checks import check_options
from riddles.imports.uploads import create_upload, load_starter_set, preview_upload
from riddles.models import Change, Collection, Flag, Import, Release, RiddleType, Split, Tally
from riddles.models.riddles import ORIGIN_LOCAL
from riddles.services.offensive_terms import add_terms
from riddlesmith.accounts.models import Link, Role, Token
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import enqueue_job
from tests.support.pages import acknowledge_findings, build_submission

type Fields = dict[str, Any]

_OFFENSIVE_TERM = "屏蔽词"


@dataclass(frozen=True)
class Request:
    variant: str = ""  # Distinguishes requests with the same method and URL name in the report.
    query: Fields = field(default_factory=dict)
    form: Fields | None = None
    json: Fields | None = None
    path_parameters: Fields = field(default_factory=dict)  # These override the scenario's.

    @property
    def method(self) -> str:
        return "GET" if self.form is None and self.json is None else "POST"


class Scenario:
    """Objects for every URL. It inserts rows, so create it in a transaction and roll that back."""

    def __init__(self) -> None:
        self.lead = ensure_user("lead")
        self.collection = Collection.get_by_name(Collection.DEFAULT_NAME)
        self.frozen, self.draft = Release.get_by_name("v1"), Release.get_by_name("v2")
        self.flag = get_open_flags(self.collection).exclude(raised_by=None)[0]
        self.submission = get_pending_submissions(self.lead, self.collection)[0]
        self.queued_item = get_check_queue(self.lead, self.collection)[0]
        self.draft_item = self.draft.items.filter(type=RiddleType.CHARACTER, split=Split.TRAIN)[0]
        self.quiz_session = Sitting.objects.order_by("-id")[0]
        Submission.objects.filter(pk=self.submission.pk + 2).update(author=self.lead)
        job = enqueue_job("evaluate", "benchmark", self.lead, publish=False)
        Job.objects.filter(pk=job.pk).update(state=Job.State.CANCELLED)
        cancelled_run = Run.objects.create(
            release=self.frozen, solver="random", types=RiddleType.values, job=job
        )
        crawl = Crawl.objects.create(
            collection=self.collection, max_pages=1, max_depth=1, job=job, found=1
        )
        self.upload = create_upload([load_starter_set()], self.collection.name, self.lead)
        preview_upload(self.upload)
        add_terms([_OFFENSIVE_TERM])
        self.invitation_secret = (invitation := Link(role=Role.ANNOTATOR)).issue_secret()
        (token := Token(user=self.lead, name="benchmark")).issue_secret()
        # The first pattern that matches the start of a route selects its object.
        self._objects_by_route: Fields = {
            "import/crawls/": crawl,
            "import/": Import.objects.order_by("id")[0],
            "(admin/riddles/riddle|riddles)/": self.submission.riddle,
            "changes/": Change.objects.filter(action=Change.Action.APPROVE)[0],
            "releases/.*(update|freeze|discard)": self.draft,
            "reports/items/": self.frozen.items.filter(split=Split.TEST)[0],
            "(admin/riddles/release|releases|reports|api/releases)/": self.frozen,
            "items/": self.draft_item,
            "check/": self.queued_item,
            "review/flags/": self.flag,
            "review/sets/": self.submission,
            "dashboard/plans/": get_check_plans(self.collection)[0],
            "dashboard/": self.collection,
            "studies/sittings/": self.quiz_session,
            "studies/": Study.objects.all()[0],
            "(evaluate/runs|api/jobs)/.*retry": cancelled_run,
            "(evaluate/runs|api/jobs)/": Run.objects.filter(solver=Run.UPLOADED)[0],
            "(evaluate|api)/experiments/": Experiment.objects.all()[0],
            "evaluate/models/": ModelSource.objects.create(name="benchmark"),
            "jobs/": job,
            "account/tokens/": token,
            "team/links/": invitation,
            "team/": ensure_user("writer0"),
        }

    def increment_ids(self) -> None:
        """Skip some ids: maintenance runs at every Nth id, and SQLite reuses rolled-back ones."""
        for model in (Submission, Tally, Tally):
            row = model.objects.latest("id")
            row.pk = None
            row.save()
            row.delete()

    def get_path_parameters(self, route: str) -> Fields:
        ids = (
            row.pk for pattern, row in self._objects_by_route.items() if re.match(pattern, route)
        )
        secret = self.invitation_secret if route.startswith("join") else self.quiz_session.secret
        return {
            **dict.fromkeys(("pk", "object_id"), next(ids, None)),
            "old": self.frozen.pk,
            "new": self.draft.pk,
            "queue": "write",
            "secret": secret,
            "name": "results" if route.startswith("studies") else "types",
            "extension": "csv",
            "form": "jsonl",
        }

    def build_requests(self) -> dict[str, list[Request]]:
        """Return the requests by URL name. Any other URL gets one request without parameters."""
        forms = self._build_annotation_forms() | self._build_management_forms()
        return (
            {name: [Request(form=form)] for name, form in forms.items()}
            | self._build_editor_requests()
            | self._build_detail_requests()
            | self._build_creation_requests()
        )

    def _build_annotation_forms(self) -> dict[str, Fields]:
        riddle, item, flag = self.submission.riddle, self.draft_item, {"kind": Flag.Kind.GARBLED}
        fields = {name: getattr(riddle, name) for name in ("version", "question", "answer", "type")}
        flag_ids, submission_ids, candidate_ids = (
            list(rows.values_list("id", flat=True)[:10])
            for rows in (
                get_open_flags(self.collection),
                get_pending_submissions(self.lead, self.collection),
                Draft.objects.all(),
            )
        )
        return {
            "annotation:item-verdict": {
                "kind": Flag.Kind.OVERLAP,
                "seen": self.queued_item.fingerprint,
            },
            "annotation:queue-skip": {"riddle": riddle.pk, "reason": "stuck"},
            "annotation:queue-flag": flag | {"riddle": riddle.pk},
            "riddles:riddle-flag": flag,
            "evaluation:item-flag": flag,
            "annotation:flag-resolve": {"action": "dismiss", "version": self.flag.riddle.version},
            "annotation:flag-bulk-resolve": {"action": "dismiss", "ticked": flag_ids},
            "annotation:submission-review": {"version": riddle.version},
            "annotation:submission-bulk-approve": {"ticked": submission_ids},
            "annotation:candidate-bulk-resolve": {"action": "accept", "ticked": candidate_ids},
            "riddles:riddle-edit": fields | {"explanation": "谐音"},
            "riddles:riddle-toggle": {"version": riddle.version},
            "riddles:item-swap-option": {"option": item.choices[item.origins.index(ORIGIN_LOCAL)]},
            "annotation:quiz-report": {"step": self.quiz_session.step, "option": [1, 2]},
        }

    def _build_management_forms(self) -> dict[str, Fields]:
        release = {"name": "v3", "mode": "balanced", "choices": 5, "seed": 0}
        plan = {"types": RiddleType.values, "splits": Split.values, "checks": 1, "attention": 5}
        return {
            "riddles:collection-switch": {"name": self.collection.name},
            "riddles:release-create": release | {"collection": self.collection.pk},
            "annotation:write-queue-update": {"queued_types": RiddleType.TEASER},
            "annotation:check-plan-create": plan | {"release": self.draft.pk},
            "annotation:rewrite-queue-update": {"stop": 1},
            "annotation:study-add-links": {"count": 1, "key": "k"},
            "annotation:session-update": {"action": "renew"},
            "accounts:token-create": {"name": "benchmark"},
            "accounts:invitation-create": {"role": Role.ANNOTATOR},
            "riddles:term-add": {"terms": "测试词"},
            "riddles:term-remove": {"term": _OFFENSIVE_TERM},
            "set_language": {"language": "en"},
        }

    def _build_editor_requests(self) -> dict[str, list[Request]]:
        lease = lease_next_riddle(self.lead, self.collection)
        assert lease is not None
        card, texts = serialize_card(lease[0]), ["长颈鹿", "电风扇", "向日葵", "图书馆"]
        subject = replace_distractors(build_riddle_subject(lease[0]), texts)
        findings = serialize_findings(subject, check_options(subject))
        submission = acknowledge_findings(build_submission(dict(card), texts), findings)
        return {
            "annotation:editor-check": [Request(json={"facts": card["facts"], "texts": texts})],
            "annotation:editor-submit": [Request(json=submission)],
            "annotation:editor-refresh": [Request(json={"riddle": card["id"]})],
            "annotation:editor-previous": [Request(json={})],
        }

    def _build_detail_requests(self) -> dict[str, list[Request]]:
        def build_variants(**queries: Fields) -> list[Request]:
            return [Request(), *(Request(variant, query) for variant, query in queries.items())]

        search, split, upload = {"q": "鱼"}, {"split": Split.TEST}, {"pk": self.upload.pk}
        formats = ("jsonl", "hf", "lm-eval", "mdriddle")
        return {
            "riddles:riddle-list": build_variants(
                search=search,
                rare_search={"q": self.submission.riddle.question[:6]},
                type={"type": RiddleType.NUMBER},
                split=split,
                lacking={"show": "lacking"},
                flagged={"show": "flagged"},
            ),
            "riddles:release-detail": [
                *build_variants(search=search, split=split),
                Request("draft", path_parameters={"pk": self.draft.pk}),
            ],
            "evaluation:run-detail": build_variants(wrong={"wrong": 1}),
            "evaluation:report-errors": build_variants(origin={"origin": ORIGIN_LOCAL}),
            "evaluation:release-export": [
                Request(name, path_parameters={"form": name}) for name in formats
            ],
            "riddles:import-detail": [Request(), Request("preview", path_parameters=upload)],
            "riddles:import-confirm": [Request(form={"action": "import"}, path_parameters=upload)],
            "annotation:quiz": [
                Request(),
                Request(form={"step": self.quiz_session.step, "choice": 1}),
            ],
        }

    def _build_creation_requests(self) -> dict[str, list[Request]]:
        common = {"key": "benchmark", "release": self.frozen.pk, "seed": 0}
        study = common | {"name": "Study 2", "mix": "random", "size": 200, "people": 3}
        experiment = {"release": "v1", "design": "baselines", "solvers": [{"solver": "random"}]}
        answers = self.frozen.items.filter(split=Split.TEST).values_list("uid", "answer")
        predictions = [{"id": uid, "choice": answer} for uid, answer in answers]
        upload = {"release": "v1", "name": "model", "predictions": predictions}
        pasted_text = {"collection": self.collection.name, "text": "什么鱼不能吃？ 答案：木鱼"}
        return {
            "riddles:import-upload": [Request(), Request(form=pasted_text)],
            "evaluation:run-list": [Request(), Request(form=common | {"solver": "random"})],
            "annotation:study-list": [Request(), Request(form=study)],
            "annotation:study-preview": [Request(query=study)],
            "evaluation:api-job-list": [
                Request(),
                Request(json={"release": "v1", "solver": "random"}),
            ],
            "evaluation:api-experiment-list": [Request(), Request(json=experiment)],
            "evaluation:api-job-upload": [Request(json=upload)],
        }
