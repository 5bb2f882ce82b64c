"""REST API endpoints. Public docstrings are the descriptions in the OpenAPI schema."""
# ruff: noqa: D401

from collections.abc import Callable
from typing import Any, override

from drf_spectacular.authentication import TokenScheme
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evaluation.api import serializers
from evaluation.api.serializers import ExperimentSerializer, JobDetailSerializer, JobSerializer
from evaluation.models import Experiment, Run
from evaluation.selectors.runs import get_frozen_releases, get_unambiguous_release
from evaluation.services.experiments import cancel_experiment, request_experiment, retry_experiment
from evaluation.services.prediction_uploads import score_upload
from evaluation.services.runs import SolverConfig, execute_idempotently, request_run
from evaluation.solvers.registry import SOLVERS
from riddles.models import Release
from riddles.splits import TEST
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ConflictError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import cancel_job, require_job_owner, retry_job

_IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Any unique text. Repeating a request with it returns the first result.",
)
_ERRORS = dict.fromkeys((400, 403, 404, 409), serializers.ErrorSerializer)
_RUN_FILTERS = {
    "state": "job__state",
    "release": "release__name",
    "collection": "release__collection__name",
}


class BearerScheme(TokenScheme):  # type: ignore[no-untyped-call]
    target_class = "riddlesmith.accounts.authentication.TokenAuthentication"
    name = "token"
    priority = 1


def _describe_creation[View: Callable[..., Any]](
    request: Any, response: Any
) -> Callable[[View], View]:
    responses = {200: response, 201: response} | _ERRORS
    return extend_schema(request=request, parameters=[_IDEMPOTENCY_KEY], responses=responses)


def _describe_action[View: Callable[..., Any]](response: Any) -> Callable[[View], View]:
    return extend_schema(request=None, responses={200: response} | _ERRORS)


class _BaseViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    lookup_value_regex = "[0-9]{1,18}"

    @property
    def user(self) -> User:
        """The authenticated user of the request."""
        assert isinstance(self.request.user, User)
        return self.request.user

    def _create_once(self, serializer_class: Any, create: Callable[..., Any]) -> Response:
        """Call `create` with the release, user and other fields, once for each idempotency key."""
        serializer = serializer_class(data=self.request.data)
        serializer.is_valid(raise_exception=True)
        fields = dict(serializer.validated_data)
        release = get_unambiguous_release(fields.pop("release"), fields.pop("collection"))
        key = self.request.headers.get("Idempotency-Key", "")
        payload = [self.request.path, serializer.validated_data]
        pk, is_new = execute_idempotently(
            self.user, key, payload, lambda: create(release, user=self.user, **fields).pk
        )
        if not (instance := self.get_queryset().filter(pk=pk).first()):
            raise ConflictError(f"The object that idempotency key {key!r} created was deleted.")
        return Response(self.get_serializer(instance).data, status=201 if is_new else 200)

    def _serialize_page(self, queryset: Any, serializer_class: Any) -> Response:
        page = self.paginate_queryset(queryset)
        return self.get_paginated_response(serializer_class(page, many=True).data)


class ReleaseViewSet(_BaseViewSet):
    """Frozen releases."""

    serializer_class = serializers.ReleaseSerializer
    queryset = get_frozen_releases().select_related("collection")

    @extend_schema(responses=serializers.ProblemSerializer(many=True))
    @action(detail=True)
    def problems(self, request: Request, pk: str) -> Response:
        """The test items as a solver sees them. Answer each by itself."""
        items = self.get_object().items.filter(split=TEST).order_by("id")
        return self._serialize_page(items, serializers.ProblemSerializer)


class SolverViewSet(viewsets.ViewSet):
    @extend_schema(responses=serializers.SolverSerializer(many=True))
    def list(self, request: Request) -> Response:
        """Every solver, with its settings."""
        return Response(serializers.SolverSerializer(SOLVERS.values(), many=True).data)


class RunViewSet(_BaseViewSet):
    """Runs. Poll one to follow its progress and loss curve."""

    queryset = Run.get_solver_runs().select_related("job", "release__collection")
    queryset = queryset.defer("release__left_out").order_by("-id")

    @override
    def get_serializer_class(self) -> Any:
        return JobSerializer if self.action == "list" else JobDetailSerializer

    @extend_schema(
        parameters=[
            OpenApiParameter("state", enum=Job.State.values),
            *map(OpenApiParameter, ("release", "collection")),
        ]
    )
    @override
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        runs = self.get_queryset().defer("curve")
        for name, lookup in _RUN_FILTERS.items():
            if name in request.query_params:
                runs = runs.filter(**{lookup: request.query_params[name]})
        return self._serialize_page(runs, JobSerializer)

    @_describe_creation(serializers.NewJobSerializer, JobDetailSerializer)
    def create(self, request: Request) -> Response:
        """Train a solver if it learns, and score it on a release's test split."""

        def create_run(release: Release, **fields: Any) -> Run:
            config = SolverConfig(fields.pop("solver"), fields.pop("model"), fields.pop("settings"))
            return request_run(release, config, **fields)

        return self._create_once(serializers.NewJobSerializer, create_run)

    @_describe_creation(serializers.UploadSerializer, JobDetailSerializer)
    @action(detail=False, methods=["post"])
    def upload(self, request: Request) -> Response:
        """Score predictions that were made elsewhere. The returned job is already done."""
        return self._create_once(serializers.UploadSerializer, score_upload)

    def _update_job(self, update: Callable[[Job], None]) -> Response:
        job = self.get_object().job
        require_job_owner(job, self.user)
        update(job)
        return self.retrieve(self.request)

    @_describe_action(JobDetailSerializer)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """A running job stops within five seconds."""
        return self._update_job(cancel_job)

    @_describe_action(JobDetailSerializer)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        """A failed or cancelled job resumes from its last checkpoint."""
        return self._update_job(retry_job)

    @_describe_action(serializers.MetricsSerializer)
    @action(detail=True)
    def metrics(self, request: Request, pk: str) -> Response:
        """Accuracy overall and by type, with 95% intervals."""
        if (run := self.get_object()).metrics is None:
            raise ConflictError(f"The job is {run.job.state}, so it has no metrics.")
        return Response(run.metrics)

    @extend_schema(responses=serializers.PredictionSerializer(many=True))
    @action(detail=True)
    def predictions(self, request: Request, pk: str) -> Response:
        """Every prediction, in the order of the export."""
        predictions = self.get_object().predictions.select_related("item").order_by("id")
        return self._serialize_page(predictions, serializers.PredictionSerializer)


class ExperimentViewSet(_BaseViewSet):
    """Experiments: one request creates a job for each solver, column and seed."""

    serializer_class = ExperimentSerializer
    queryset = Experiment.objects.select_related("job", "release__collection").order_by("-id")

    @_describe_creation(serializers.NewExperimentSerializer, ExperimentSerializer)
    def create(self, request: Request) -> Response:
        def create_experiment(release: Release, solvers: Any, **fields: Any) -> Experiment:
            configs = [SolverConfig(**config) for config in solvers]
            return request_experiment(release, solvers=configs, **fields)

        return self._create_once(serializers.NewExperimentSerializer, create_experiment)

    @_describe_action(ExperimentSerializer)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        cancel_experiment(self.get_object(), self.user)
        return self.retrieve(request)

    @_describe_action(ExperimentSerializer)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        retry_experiment(self.get_object(), self.user)
        return self.retrieve(request)
