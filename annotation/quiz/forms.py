import secrets
from typing import Any, override

from django import forms
from django.utils.translation import gettext_lazy as _

from annotation.models import Study
from annotation.quiz.sampling import StudyDesign
from annotation.quiz.studies import MAX_ITEM_COUNT, MAX_PARTICIPANT_COUNT
from evaluation.forms import FrozenReleaseForm, IdempotentForm
from riddles.models import RiddleType
from riddles.releases.services import MAX_SEED
from riddlesmith.accounts.models import User

_ACTIVE_MEMBERS = User.objects.filter(is_active=True).order_by("username")


class StudyForm(FrozenReleaseForm):
    types = None  # type: ignore[assignment]
    name = forms.CharField(label=_("Name"), max_length=60)
    mix = forms.ChoiceField(label=_("Type distribution"), choices=Study.Mix.choices)
    size = forms.IntegerField(
        label=_("Riddles"), initial=200, min_value=1, max_value=MAX_ITEM_COUNT
    )
    people = forms.IntegerField(
        label=_("Participants"), initial=3, min_value=1, max_value=MAX_PARTICIPANT_COUNT
    )
    members = forms.TypedMultipleChoiceField(  # A model field overflows on a huge id in SQLite.
        choices=lambda: _ACTIVE_MEMBERS.values_list("id", "username"),
        coerce=lambda pk: User.objects.get(pk=pk),
        label=_("Participating members"),
        help_text=_(
            "Riddles that they have worked on are excluded from the study. "
            "Members can look up answers, so their results are excluded by default."
        ),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    seed = forms.IntegerField(
        label=_("Seed"), initial=lambda: secrets.randbelow(10**6), min_value=0, max_value=MAX_SEED
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for riddle_type, label in RiddleType.choices:
            self.fields[riddle_type] = forms.IntegerField(
                label=label,
                required=False,
                min_value=0,
                max_value=MAX_ITEM_COUNT // len(RiddleType),
                widget=forms.NumberInput({"class": "type-count"}),
            )
        self.order_fields(["release", "name", "mix", "size", *RiddleType.values])

    @override
    def clean(self) -> dict[str, Any]:
        """Validate the quiz form, and collect the number of questions per riddle type.

        Raise the participant count to at least the number of selected users. A custom type
        distribution needs a count for at least one type.
        """
        data = self.cleaned_data
        data["counts"] = {name: data[name] for name in RiddleType.values if data.get(name)}
        if data.get("mix") == Study.Mix.CUSTOM and not data["counts"]:
            self.add_error("mix", _("Enter a count for at least one type."))
        data["members"] = list(data.get("members", ()))
        data["people"] = max(data.get("people", 1), len(data["members"]))
        return data

    def build_design(self) -> StudyDesign:
        """Return the human quiz's item count, mix of riddle types and random seed from the form."""
        data = self.cleaned_data
        return StudyDesign(data["size"], data["mix"], data["counts"], data["seed"])


class LinksForm(IdempotentForm):
    count = forms.IntegerField(
        label=_("Number of links"), initial=1, min_value=1, max_value=MAX_PARTICIPANT_COUNT
    )
    member = forms.ModelChoiceField(
        _ACTIVE_MEMBERS, label=_("Or one for a member"), required=False, empty_label="–"
    )


class ConsentForm(forms.Form):
    native = forms.TypedChoiceField(
        label=_("Is Chinese your first language?"),
        choices=[("yes", _("Yes")), ("no", _("No"))],
        coerce=lambda answer: answer == "yes",
        widget=forms.RadioSelect,
    )
    unaided = forms.BooleanField(
        label=_("I will answer alone, with no dictionary, search engine, AI or other reference.")
    )
    consent = forms.BooleanField(label=_("I have read the above and agree to take part."))
