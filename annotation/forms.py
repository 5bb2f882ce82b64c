"""Forms that configure the write queue, check plans and candidate generation."""

from typing import Any, override

from django import forms
from django.utils.translation import gettext_lazy as _

from annotation.models import Draft
from annotation.services.candidates import GLYPH_GENERATOR, MAX_CANDIDATE_COUNT, validate_generator
from evaluation.models import ModelSource
from riddles.models import Collection, Release, RiddleType, Split
from riddlesmith.exceptions import ApplicationError


def _build_checkbox_field(label: Any, enum: Any, **options: Any) -> forms.MultipleChoiceField:
    """Build a field with one checkbox per member of `enum`, all initially selected."""
    options |= {"label": label, "widget": forms.CheckboxSelectMultiple}
    return forms.MultipleChoiceField(choices=enum.choices, initial=enum.values, **options)


class WriteQueueForm(forms.Form):
    queued_types = _build_checkbox_field(
        _("Types that need written distractors"), RiddleType, required=False
    )


class FlagFilterForm(forms.Form):
    kind = forms.CharField(required=False)  # An unknown kind matches no flag.


class CheckPlanForm(forms.Form):
    release = forms.ModelChoiceField(Release.objects.none(), label=_("Draft"), empty_label=None)
    types = _build_checkbox_field(_("Types"), RiddleType)
    splits = _build_checkbox_field(_("Splits"), Split)
    most = forms.IntegerField(
        label=_("Maximum number of items"),
        help_text=_("Items with the highest risk score come first. Leave this empty to queue all."),
        min_value=1,
        initial=500,
        required=False,
    )
    checks = forms.IntegerField(
        label=_("Independent checks per item"), min_value=1, max_value=10, initial=1
    )
    attention = forms.IntegerField(
        label=_("Attention checks per 100 items"), min_value=0, max_value=100, initial=5
    )

    def __init__(self, collection: Collection, data: Any = None) -> None:
        super().__init__(data)
        self.collection = collection
        self.drafts = collection.releases.filter(state=Release.State.DRAFT).order_by("-id")
        self.fields["release"].queryset = self.drafts.only("name", "collection")  # type: ignore[attr-defined]


class CandidateForm(forms.Form):
    kind = forms.ChoiceField(label=_("Text to generate"), choices=Draft.Kind.choices)
    maker = forms.ChoiceField(
        label=_("Model"),
        help_text=_(
            "glyph generates explanations of character riddles. "
            "Other texts require an endpoint that the lead has added."
        ),
    )
    most = forms.IntegerField(
        label=_("Maximum number of riddles"),
        initial=100,
        min_value=1,
        max_value=MAX_CANDIDATE_COUNT,
    )

    def __init__(self, data: Any = None) -> None:
        super().__init__(data)
        endpoints = ModelSource.objects.exclude(url="").values_list("name", flat=True)
        self.fields["maker"].choices = [(name, name) for name in (GLYPH_GENERATOR, *endpoints)]  # type: ignore[attr-defined]

    @override
    def clean(self) -> None:
        """Validate that the selected model can generate the selected kind of text."""
        if not self.errors:
            try:
                validate_generator(self.cleaned_data["kind"], self.cleaned_data["maker"])
            except ApplicationError as error:
                self.add_error("maker", str(error))
