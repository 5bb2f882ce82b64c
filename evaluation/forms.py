"""Forms of the evaluation and report pages."""

import hashlib
import re
import secrets
from collections.abc import Callable
from typing import Any

from django import forms
from django.db.models import Exists, Model, OuterRef
from django.http import QueryDict
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evaluation.models import Experiment, ModelSource, RequestKey, Run
from evaluation.reports.dataset_statistics import ORIGIN_LABELS
from evaluation.reports.error_analysis import TWO_RUN_CONDITIONS, ErrorCondition
from evaluation.selectors.entries import Entries
from evaluation.selectors.runs import get_frozen_releases
from evaluation.services.runs import SolverConfig, execute_idempotently
from evaluation.solvers.registry import SOLVERS
from riddles.models import Collection, Release, RiddleType
from riddles.releases.services import MAX_SEED
from riddles.text.normalization import compute_digest
from riddles.validators import MAX_OPTION_LENGTH
from riddlesmith.accounts.permissions import AuthenticatedRequest
from riddlesmith.exceptions import ApplicationError
from riddlesmith.web.pagination import get_int_parameter

_BLANK = ("", "–")


class IdempotentForm(forms.Form):
    """A form with a random key, by which `submit_form_once` detects a double submission."""

    key = forms.CharField(widget=forms.HiddenInput, initial=secrets.token_hex)


def _hash_upload(file: Any) -> str:
    """Return the SHA-256 hex digest of an uploaded file, and rewind the file."""
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()


def submit_form_once(
    request: AuthenticatedRequest,
    form: forms.Form,
    create: Callable[[], Any],
    model: type[Model] | None = None,
) -> int | None:
    """Call `create` once for this submission of a valid form, and return its result's id.

    If it raises `ApplicationError`, add the error to the form and return None.
    """
    # The key covers all input, so that going back and editing the form is a new request.
    key = compute_digest(*sorted(request.POST.lists()), *map(_hash_upload, request.FILES.values()))
    if model:  # If the resulting row has been deleted, the same input is a new request too.
        result = model._default_manager.filter(pk=OuterRef("made"))
        RequestKey.objects.filter(~Exists(result), user=request.user, key=key).delete()
    try:
        return execute_idempotently(request.user, key, request.path, lambda: create().pk)[0]
    except ApplicationError as error:
        form.add_error(None, str(error))
        return None


class ReproductionForm(IdempotentForm):
    quick = forms.BooleanField(required=False)


class FrozenReleaseForm(IdempotentForm):
    release = forms.ModelChoiceField(Release.objects.none(), label=_("Release"), empty_label=None)
    types = forms.MultipleChoiceField(
        label=_("Types"),
        help_text=_("Select none to use the default types."),
        choices=RiddleType.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, collection: Collection, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The release identifies the collection: another tab may have switched the session's.
        release_id = get_int_parameter(self.data or self.initial, "release")
        release = get_frozen_releases().filter(pk=release_id).first() if release_id else None
        self.collection = release.collection if release else collection
        self.releases = get_frozen_releases().filter(collection=self.collection)
        self.fields["release"].queryset = self.releases  # type: ignore[attr-defined]


class RunForm(FrozenReleaseForm):
    seed = forms.IntegerField(label=_("Seed"), initial=0, min_value=0, max_value=MAX_SEED)
    solver = forms.ChoiceField(
        label=_("Solver"), choices={name: name for name in SOLVERS}, initial="glyph"
    )


class SolverForm(forms.Form):
    """One solver's model and settings. The fields are generated from the settings' JSON Schema."""

    def __init__(self, solver: str, data: Any = None) -> None:
        super().__init__(data)
        self.spec = spec = SOLVERS.get(solver, SOLVERS["glyph"])
        if spec.model_kind == "endpoint":
            names = ModelSource.objects.exclude(url="").values_list("name", "name")
            help_text = _("The lead adds endpoints under Models.")
            model_field: forms.Field = forms.ChoiceField(choices=names, help_text=help_text)
        else:
            help_text = _("A hub name, or the name of a directory that the lead has added.")
            model_field = forms.CharField(initial=spec.default_model, help_text=help_text)
        if spec.model_kind:
            model_field.label, self.fields["model"] = _("Model"), model_field
        if spec.can_rank:
            label = _("Also answer with no choices given")
            self.fields["open"] = forms.BooleanField(label=label, required=False)
        for name, schema in spec.settings.model_json_schema()["properties"].items():
            initial = spec.defaults.get(name, schema["default"])
            self.fields[name] = _build_setting_field(name, schema, initial)

    @property
    def main_fields(self) -> list[forms.BoundField]:
        """The bound form fields that are not hyperparameters of the selected solver.

        They select the model, and whether it must answer without seeing the choices.
        """
        return [field for field in self if field.name not in self.spec.settings.model_fields]

    @property
    def settings_fields(self) -> list[forms.BoundField]:
        """The bound fields generated from the solver's settings schema."""
        return [self[name] for name in self.spec.settings.model_fields]

    @property
    def config(self) -> SolverConfig:
        """The solver name, model and settings that the validated form specifies."""
        settings = {name: self.cleaned_data[name] for name in self.spec.settings.model_fields}
        return SolverConfig(self.spec.name, self.cleaned_data.get("model", ""), settings)


def _build_setting_field(name: str, schema: dict[str, Any], initial: Any) -> forms.Field:
    """Build the choice, boolean or numeric form field for a solver setting's JSON Schema."""
    options = {"label": name, "initial": initial, "help_text": gettext(schema["description"])}
    if "enum" in schema:
        return forms.ChoiceField(choices=[(value, value) for value in schema["enum"]], **options)
    if schema.get("type") == "boolean":
        return forms.BooleanField(required=False, **options)
    field_class = forms.IntegerField if schema.get("type") == "integer" else forms.FloatField
    return field_class(required="anyOf" not in schema, **options)


class UploadForm(FrozenReleaseForm):
    name = forms.CharField(label=_("Model name"), max_length=200)
    file = forms.FileField(
        label=_("File"),
        help_text=_(
            "JSONL: on each line an item's id, and the choice as text or as an index from 0."
        ),
    )


def _list_solver_choices() -> list[tuple[str, str]]:
    """List form choices: solvers usable as is, then `SOLVER:MODEL` for registered models."""
    names = [name for name, spec in SOLVERS.items() if spec.default_model or not spec.model_kind]
    for source in ModelSource.objects.order_by("name"):
        solvers = ["chat"] if source.url else ["encoder", "likelihood"]
        names += [f"{solver}:{source.name}" for solver in solvers]
    return [(name, name) for name in names]


class ExperimentForm(FrozenReleaseForm):
    design = forms.ChoiceField(label=_("Design"), choices=Experiment.Design.choices)
    solvers = forms.MultipleChoiceField(
        label=_("Solvers"),
        help_text=_("Each with its default settings; the API and the command take others."),
        choices=_list_solver_choices,
        widget=forms.CheckboxSelectMultiple,
    )
    seeds = forms.RegexField(
        r"^\d{1,9}([,，\s]+\d{1,9})*$", label=_("Seeds"), initial="0", strip=True
    )
    size = forms.IntegerField(
        label=_("Size"),
        help_text=_("Most riddles to train on, or to vary the distractors of. Empty: the paper's."),
        required=False,
        max_value=MAX_SEED,
    )

    def clean_seeds(self) -> list[int]:
        """Parse the comma- or space-separated random seeds into a list of integers."""
        return [int(seed) for seed in re.findall(r"\d+", self.cleaned_data["seeds"])]

    def clean_solvers(self) -> list[SolverConfig]:
        """Convert the selected `SOLVER[:MODEL]` names into `SolverConfig` objects."""
        return [SolverConfig(*name.split(":")) for name in self.cleaned_data["solvers"]]


class ModelSourceForm(forms.Form):
    name = forms.CharField(label=_("Name"), help_text=_("Jobs ask for the model by this name."))
    folder = forms.CharField(label=_("Directory on the workers"), required=False)
    url = forms.CharField(
        label=_("Or an endpoint URL"), required=False, help_text="http://localhost:8080/v1"
    )
    model = forms.CharField(label=_("The model's name at the endpoint"), required=False)
    key = forms.CharField(
        label=_("API key"),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class ErrorFilterForm(forms.Form):
    """The error browser's query. In `values`, an invalid parameter is replaced by its default."""

    a = forms.ChoiceField(label="A")
    b = forms.ChoiceField(label="B", required=False)
    wrong = forms.ChoiceField(label=_("Who got it wrong"), choices=ErrorCondition.choices)
    type = forms.ChoiceField(label=_("Type"), choices=[_BLANK, *RiddleType.choices], required=False)
    origin = forms.ChoiceField(
        label=_("Origin of the distractor chosen"),
        choices=[_BLANK, *ORIGIN_LABELS.items()],
        required=False,
    )
    option = forms.CharField(
        label=_("Distractor chosen"), max_length=MAX_OPTION_LENGTH, required=False
    )
    item = forms.IntegerField(min_value=1, max_value=2**62, required=False)

    def __init__(self, entries: Entries, query: QueryDict) -> None:
        self._runs = {
            str(run.pk): (run, entry.name + (f" · seed={run.seed}" if len(entry.runs) > 1 else ""))
            for entry in entries
            for run in entry.runs
        }
        defaults = {"a": next(iter(self._runs)), "wrong": ErrorCondition.FIRST}
        super().__init__(defaults | query.dict())
        choices = [(pk, name) for pk, (_run, name) in self._runs.items()]
        self.fields["a"].choices = choices  # type: ignore[attr-defined]
        self.fields["b"].choices = [_BLANK, *choices]  # type: ignore[attr-defined]
        self.full_clean()
        self.needs_second_run = self.cleaned_data.get(
            "wrong"
        ) in TWO_RUN_CONDITIONS and not self.cleaned_data.get("b")
        if self.needs_second_run and not self.has_error("b"):
            self.add_error("b", _("This filter compares two runs. Select run B."))
        self.values: dict[str, Any] = dict.fromkeys(self.fields, "") | defaults | self.cleaned_data
        del self.fields["item"]  # Only links set it, so it is not rendered.

    def get_selected_runs(self) -> list[tuple[Run, str]]:
        """Return (run, display name) for the one or two solver runs whose errors are shown."""
        return [self._runs[self.values[name]] for name in ("a", "b") if self.values[name]]
