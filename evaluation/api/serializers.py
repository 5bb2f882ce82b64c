"""API serializers. Their names, docstrings and help texts are part of the OpenAPI schema."""

from typing import Any, override

from django.utils.translation import gettext
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from evaluation.models import Experiment, ModelSource, Prediction, Run
from evaluation.selectors.runs import build_results_table
from evaluation.solvers.registry import SOLVERS, SolverSpec
from riddles.models import Item, Release, RiddleType
from riddles.releases.services import MAX_SEED
from riddlesmith.jobs.models import Job

Serializer = serializers.Serializer[Any]


class StrictSerializer(Serializer):
    """A misspelt field must not quietly give a run with other settings."""

    @override
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := sorted(map(ascii, data.keys() - self.fields))):
            message = gettext("Unknown fields: %(names)s") % {"names": ", ".join(unknown)}
            raise serializers.ValidationError({"non_field_errors": [message]})
        return super().to_internal_value(data)


def _build_types_field() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.ChoiceField(RiddleType.choices), default=list, max_length=10
    )


def _build_seed_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=MAX_SEED, **options)


class ReleaseChoiceSerializer(StrictSerializer):
    release = serializers.CharField(max_length=60, help_text="The name of a frozen release.")
    collection = serializers.CharField(
        max_length=60, default=None, help_text="Required if several have such a release."
    )


class SolverChoiceSerializer(StrictSerializer):
    solver = serializers.ChoiceField(list(SOLVERS))
    model = serializers.CharField(
        max_length=200,
        default="",
        allow_blank=True,
        help_text="A hub name, or the name of a registered directory or endpoint.",
    )
    settings = serializers.DictField(default=dict, help_text="/api/solvers/ lists each solver's.")


class NewJobSerializer(ReleaseChoiceSerializer, SolverChoiceSerializer):
    types = _build_types_field()
    seed = _build_seed_field(default=0)
    open = serializers.BooleanField(default=False, help_text="Also rank all answers.")


class NewExperimentSerializer(ReleaseChoiceSerializer):
    design = serializers.ChoiceField(Experiment.Design.choices)
    solvers = SolverChoiceSerializer(many=True)
    seeds = serializers.ListField(child=_build_seed_field(), default=[0])
    types = _build_types_field()
    size = serializers.IntegerField(min_value=10, max_value=MAX_SEED, default=None)
    test_size = serializers.IntegerField(min_value=10, max_value=MAX_SEED, default=None)


class UploadSerializer(ReleaseChoiceSerializer):
    name = serializers.CharField(max_length=200, help_text="The model's name.")
    types = _build_types_field()
    predictions = serializers.ListField(
        child=serializers.DictField(),
        help_text="Each has id, choice (a string is the option's text, an integer its index "
        "from 0, null no answer) and optionally reasoning.",
    )


class ErrorSerializer(Serializer):
    detail = serializers.CharField(required=False)


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    collection = serializers.CharField(source="collection.name")
    distractors = serializers.CharField(source="mode")
    distractors_by_type = serializers.DictField(
        source="modes_by_type", child=serializers.CharField()
    )
    items = serializers.IntegerField(source="size")

    class Meta:
        model = Release
        fields = ["id", "name", "collection", "hash", "distractors", "choices", "seed", "items"]
        fields += ["distractors_by_type", "counts", "frozen_at"]


class ProblemSerializer(serializers.ModelSerializer[Item]):
    id = serializers.CharField(source="uid")
    choices = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Item
        fields = ["id", "type", "question", "hint", "choices"]


class SolverSerializer(Serializer):
    name = serializers.CharField()
    summary = serializers.CharField()
    default_model = serializers.CharField(allow_blank=True)
    can_rank = serializers.BooleanField()
    models = serializers.SerializerMethodField(help_text="Those that the lead has added.")
    settings = serializers.SerializerMethodField(help_text="Each setting, as JSON Schema.")

    def get_models(self, spec: SolverSpec) -> list[str]:
        sources = ModelSource.objects.order_by("name") if spec.model_kind else ()
        return [s.name for s in sources if bool(s.url) == (spec.model_kind == "endpoint")]

    def get_settings(self, spec: SolverSpec) -> dict[str, Any]:
        properties = spec.settings.model_json_schema()["properties"]
        return {
            name: schema | {"default": spec.defaults.get(name, schema["default"])}
            for name, schema in properties.items()
        }


class ShareSerializer(Serializer):
    accuracy = serializers.FloatField()
    interval = serializers.ListField(child=serializers.FloatField(), help_text="95%, Wilson.")
    correct = serializers.IntegerField()
    items = serializers.IntegerField()


class FiguresSerializer(ShareSerializer):
    chance = serializers.FloatField()
    ties = serializers.IntegerField()
    unparsed = serializers.IntegerField(help_text="No readable answer; these count as wrong.")


class MetricsSerializer(FiguresSerializer):
    by_type = serializers.DictField(child=FiguresSerializer())
    open = serializers.DictField(child=ShareSerializer(), required=False)


@extend_schema_field(MetricsSerializer)
class _MetricsField(serializers.JSONField):
    pass


class JobSerializer(serializers.ModelSerializer[Run]):
    state = serializers.ChoiceField(Job.State.choices, source="job.state")
    stage = serializers.CharField(source="job.stage", allow_blank=True)
    done = serializers.IntegerField(source="job.done")
    total = serializers.IntegerField(source="job.total")
    error = serializers.CharField(source="job.error", allow_blank=True)
    notice = serializers.SerializerMethodField(help_text="Says so if no worker serves the job.")
    release = serializers.CharField(source="release.name")
    collection = serializers.CharField(source="release.collection.name")
    release_hash = serializers.CharField(source="release.hash")
    created_at = serializers.DateTimeField(source="job.created_at")
    finished_at = serializers.DateTimeField(source="job.finished_at", allow_null=True)
    metrics = _MetricsField(allow_null=True)

    class Meta:
        model = Run
        fields = [
            "id", "state", "stage", "done", "total", "error", "notice", "release", "release_hash",
            "solver", "model", "settings", "seed", "types", "train_types", "open", "experiment",
            "collection", "facts", "metrics", "created_at", "finished_at",
        ]  # fmt: skip

    def get_notice(self, run: Run) -> str:
        return run.job.no_worker_message if run.job and run.job.has_no_worker else ""


class JobDetailSerializer(JobSerializer):
    class Meta(JobSerializer.Meta):
        fields = [*JobSerializer.Meta.fields, "curve"]


class PredictionSerializer(serializers.ModelSerializer[Prediction]):
    id = serializers.CharField(source="item.uid")
    type = serializers.CharField(source="item.type")
    question = serializers.CharField(source="item.question")
    choice = serializers.CharField(source="text", allow_null=True)
    position = serializers.IntegerField(source="choice", allow_null=True)

    class Meta:
        model = Prediction
        fields = ["id", "type", "question", "choice", "position", "correct", "tied", "scores"]
        fields += ["reasoning", "ranked"]


class ExperimentSerializer(serializers.ModelSerializer[Experiment]):
    release = serializers.CharField(source="release.name")
    collection = serializers.CharField(source="release.collection.name")
    state = serializers.CharField(source="get_state", read_only=True)
    problems = serializers.ListField(
        source="list_errors", child=serializers.CharField(), read_only=True
    )
    table = serializers.SerializerMethodField()

    class Meta:
        model = Experiment
        fields = ["id", "release", "collection", "design", "request", "state", "problems", "table"]

    @extend_schema_field(OpenApiTypes.OBJECT)
    def get_table(self, experiment: Experiment) -> dict[str, Any]:
        return build_results_table(experiment)
