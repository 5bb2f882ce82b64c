from collections.abc import Callable
from typing import Any, override

from django import forms
from django.contrib import messages
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from riddles import validators
from riddles.imports.readers.dispatch import SUFFIXES
from riddles.imports.sources import SourceFile
from riddles.models import Release, Riddle, RiddleType, Split
from riddles.releases.services import MAX_SEED
from riddles.services.flags import raise_flag
from riddles.services.history import build_conflict_error
from riddles.text.normalization import clean_text
from riddles.validators import MAX_CHOICES, MAX_EXPLANATION_LENGTH, MAX_OPTION_LENGTH
from riddlesmith.accounts.permissions import AuthenticatedRequest
from riddlesmith.exceptions import ApplicationError


def _run_validator(validator: Callable[..., str], *arguments: Any) -> str:
    """Call `validator`, converting its ApplicationError to a form's ValidationError."""
    try:
        return validator(*arguments)
    except ApplicationError as error:
        raise forms.ValidationError(str(error)) from error


class TextField(forms.CharField):
    """Riddle text, with the same normalization and length limit as in an import."""

    def __init__(self, length_limit: int, rows: int = 0, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows}) if rows else None, **options)
        self.length_limit = length_limit
        self.widget.attrs["lang"] = "zh"

    @override
    def clean(self, value: Any) -> Any:
        """Normalize the submitted text, and validate its length and characters."""
        text = super().clean(clean_text(value or ""))
        _run_validator(validators.validate_text, text, self.length_limit)
        return text.replace("\r\n", "\n")


class LinesField(TextField):
    """A list of options or answers, entered one per line."""

    def __init__(self, max_lines: int, rows: int, **options: Any) -> None:
        super().__init__(MAX_EXPLANATION_LENGTH, rows, required=False, **options)
        self.max_lines = max_lines

    @override
    def prepare_value(self, value: Any) -> Any:
        """Join a list of strings into one line each, for display in a textarea."""
        return "\n".join(value) if isinstance(value, list) else value

    @override
    def clean(self, value: Any) -> list[str]:
        """Split the submitted text into non-empty lines, and validate their count and length."""
        lines = [line for line in map(clean_text, super().clean(value).split("\n")) if line]
        if len(lines) > self.max_lines or any(len(line) > MAX_OPTION_LENGTH for line in lines):
            message = _("Enter at most %(most)d lines of at most %(longest)d characters.")
            limits = {"most": self.max_lines, "longest": MAX_OPTION_LENGTH}
            raise forms.ValidationError(message % limits)
        return lines


class NameField(forms.CharField):
    """The name of a collection or release."""

    @override
    def validate(self, value: str) -> None:
        """Reject a collection or release name that is unsafe in file names and commands."""
        super().validate(value)
        _run_validator(validators.validate_name, value)


def _format_input(value: Any) -> str:
    """Return a field's value as the text that a browser displays and submits."""
    return "\n".join(value if isinstance(value, list) else [value]).replace("\r\n", "\n")


class RiddleForm(forms.Form):
    """The edit of a riddle. Each field also submits its initial value, for a three-way merge."""

    riddle: Riddle
    conflicts: dict[str, str]  # the stored text of each field that both users changed

    version = forms.IntegerField(widget=forms.HiddenInput)
    question = TextField(validators.MAX_QUESTION_LENGTH, 2, label=_("Question"))
    hint = TextField(validators.MAX_HINT_LENGTH, label=_("Hint"), required=False)
    answer = TextField(MAX_OPTION_LENGTH, label=_("Answer"))
    type = forms.ChoiceField(label=_("Type"), choices=RiddleType.choices)
    accepted = LinesField(
        validators.MAX_ACCEPTED_ANSWERS, 2, label=_("Other accepted answers, one per line")
    )
    options = LinesField(MAX_CHOICES, 4, label=_("Distractors, one per line"))
    explanation = TextField(MAX_EXPLANATION_LENGTH, 2, label=_("Explanation"), required=False)

    @classmethod
    def from_riddle(cls, riddle: Riddle, data: QueryDict | None = None) -> RiddleForm:
        """Build a riddle's edit form, merging any submitted data with concurrent edits."""
        names = [name for name in cls.base_fields if name not in ("version", "options")]
        stored = {name: getattr(riddle, name) for name in names}
        stored["options"] = list(riddle.to_subject().distractors)
        initial = stored | {"version": riddle.version}
        form = cls(None if data is None else data.dict(), initial=initial)
        form.riddle, form.conflicts = riddle, {}
        for name in stored:
            form.fields[name].show_hidden_initial = True
        if form.is_bound:
            form._rebase_input({name: _format_input(value) for name, value in stored.items()})
        return form

    def _rebase_input(self, stored_texts: dict[str, str]) -> None:
        """Merge the submitted edits with edits that someone else saved since the form was loaded.

        Fields that both changed to different values are recorded in `self.conflicts`.
        """
        data = dict(self.data)
        is_outdated = data.get("version") != str(self.riddle.version)
        for name, stored in stored_texts.items():
            initial_name = self.add_initial_prefix(name)
            original = _format_input(data.get(initial_name, ""))
            submitted = _format_input(data.get(name, ""))
            if is_outdated and submitted == original:
                data[name] = stored
            elif is_outdated and stored not in (original, submitted):
                self.conflicts[name] = stored
            data[initial_name] = stored
        self.data = data | {"version": self.riddle.version}

    @override
    def clean(self) -> None:
        """Add an error for each field that another user changed concurrently."""
        if self.conflicts:
            self.add_error(None, str(build_conflict_error(self.riddle)))
        message = _("This field is now “%(text)s”. Save again to replace it with your text.")
        for name, text in self.conflicts.items():
            text = str(RiddleType(text).label) if name == "type" else text.replace("\n", " · ")
            self.add_error(name, message % {"text": text})

    def add_save_error(self, error: ApplicationError, riddle: Riddle) -> None:
        """Show `error`, and reload `riddle` to discard the values of the failed save."""
        riddle.refresh_from_db()
        self.add_error(None, str(error))


class RiddleFilterForm(forms.Form):
    """The query parameters of the riddle list. An unknown type or split matches no riddle."""

    q = forms.CharField(required=False)
    type = forms.CharField(required=False)
    split = forms.CharField(required=False)
    show = forms.CharField(required=False)


def submit_flag(request: AuthenticatedRequest, riddle_id: int) -> None:
    """Flag a riddle for review from POST `kind`, `note` and `option`; add a success message."""
    kind, note, option = (request.POST.get(name, "") for name in ("kind", "note", "option"))
    raise_flag(riddle_id, request.user, kind, note, option)
    messages.success(request, _("Flagged. A reviewer will look at it."))


class MultipleFileInput(forms.FileInput):
    allow_multiple_selected = True


class MultipleFileField(forms.FileField):
    widget = MultipleFileInput({"accept": ",".join(filter(None, SUFFIXES))})

    @override
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        """Validate each uploaded file, and return them as a list."""
        return [forms.FileField.clean(self, file) for file in data or []]


class UploadForm(forms.Form):
    files = MultipleFileField(label=_("Files"), required=False)  # type: ignore[assignment]
    text = forms.CharField(
        label=_("Or paste riddles"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 4, "lang": "zh"}),
    )
    collection = NameField(
        label=_("Collection"), help_text=_("A new name creates a new collection.")
    )
    type = forms.ChoiceField(
        label=_("Type"),
        required=False,
        choices=[("", _("Detect from the file")), *RiddleType.choices],
    )
    split = forms.ChoiceField(
        label=_("Split"), required=False, choices=[("", _("Decide at release")), *Split.choices]
    )

    @override
    def clean(self) -> dict[str, Any]:
        """Combine the uploaded files and pasted text into `sources`, requiring at least one."""
        files, text = self.cleaned_data.get("files", ()), self.cleaned_data.get("text", "")
        sources = [SourceFile(file.name, file.read()) for file in files]
        if text.strip():
            sources.append(SourceFile(f"{_('pasted')}.txt", text.encode("utf-8-sig", "replace")))
        if not (sources or self.errors):
            self.add_error("files", _("Choose a file, or paste some riddles."))
        return self.cleaned_data | {"sources": sources}


class ReleaseForm(forms.Form):
    name = NameField(label=_("Name"))
    mode = forms.ChoiceField(label=_("Distractors"), choices=Release.Mode.choices)
    choices = forms.IntegerField(
        label=_("Choices per item"), initial=5, min_value=2, max_value=MAX_CHOICES
    )
    seed = forms.IntegerField(label=_("Seed"), initial=0, min_value=0, max_value=MAX_SEED)
    include_unwritten = forms.BooleanField(
        label=_("Include teasers without written distractors"),
        required=False,
        help_text=_("They get other riddles' answers as options, which are easy to rule out."),
    )
    resplit = forms.BooleanField(
        label=_("Reassign splits"),
        required=False,
        help_text=_("The training sets of older releases then overlap the new test set."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [("", _("As above")), *((mode, mode) for mode in Release.Mode.values)]
        for riddle_type in RiddleType:
            self.fields[f"mode_{riddle_type}"] = forms.ChoiceField(
                label=riddle_type.label, choices=choices, required=False
            )

    def list_main_fields(self) -> list[forms.BoundField]:
        """Return the bound fields, except the distractor settings for individual riddle types."""
        return [self[name] for name in self.base_fields]

    def list_type_mode_fields(self) -> list[forms.BoundField]:
        """Return the bound fields that select how distractors are chosen for each riddle type."""
        return [self[f"mode_{riddle_type}"] for riddle_type in RiddleType]

    @override
    def clean(self) -> dict[str, Any]:
        """Collect each riddle type's selected method of choosing distractors into `type_modes`."""
        modes = {name: self.cleaned_data.pop(f"mode_{name}", "") for name in RiddleType.values}
        type_modes = {name: mode for name, mode in modes.items() if mode}
        return self.cleaned_data | {"type_modes": type_modes}
