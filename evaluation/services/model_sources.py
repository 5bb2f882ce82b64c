"""Registered model directories and endpoints. Requests use their names, never a path or URL."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from django.core.validators import slug_re
from django.utils.translation import gettext as _

from evaluation.models import ModelSource
from evaluation.services.model_storage import delete_unused_model
from evaluation.solvers.registry import SolverSpec
from riddlesmith.exceptions import ApplicationError

_HUB_NAME = re.compile(r"(?!.*\.\.)(?:[A-Za-z0-9][\w.-]{0,95}/)?[A-Za-z0-9][\w.-]{0,95}", re.ASCII)


def resolve_model(
    spec: SolverSpec, name: str, resolve_directory: Callable[[str], str] = str
) -> tuple[str, ...]:
    """Return the solver's constructor arguments that locate the model `name`.

    These are none, a hub name, a registered directory passed through `resolve_directory`, or an
    endpoint's URL, API key and model name.
    """
    if not spec.model_kind:
        if name:
            message = _("The solver %(solver)s takes no model; got %(name)r.")
            raise ApplicationError(message % {"solver": spec.name, "name": name})
        return ()
    source = ModelSource.objects.filter(name=name).first()
    # The next two errors omit `name`, which may be a URL that contains a key.
    if spec.model_kind == "endpoint":
        if not source or not source.url:
            names = ModelSource.objects.exclude(url="").values_list("name", flat=True)
            raise ApplicationError(
                _("As the model, name an endpoint that the lead has added. There are: %(names)s")
                % {"names": ", ".join(names) or _("none")}
            )
        return source.url, source.api_key, source.model
    if source and source.folder:
        return (resolve_directory(source.folder),)
    # transformers would prefer a relative directory to the hub model of the same name.
    is_hub_name = _HUB_NAME.fullmatch(name) and not Path(name).is_dir()
    if source or not (is_hub_name or (name and name == spec.default_model)):
        raise ApplicationError(
            _("As the model, give a hub name, or the name of a directory that the lead has added.")
        )
    return (name,)


def add_model_source(
    name: str, directory: str = "", url: str = "", model: str = "", api_key: str = ""
) -> None:
    """Register an absolute `directory`, or the `model` at an endpoint's `url`, under `name`.

    Sources are never edited, so that an API key cannot be redirected to another URL.
    """
    if not slug_re.fullmatch(name) or len(name) > 60:
        message = _("Invalid name %(name)r; use up to 60 Latin letters, digits, - and _.")
        raise ApplicationError(message % {"name": name[:100]})
    if bool(directory) == bool(url):
        raise ApplicationError(_("Give either a directory or an endpoint URL."))
    if directory and not Path(directory).is_absolute():
        message = _("Invalid directory %(path)r; give its absolute path on the workers.")
        raise ApplicationError(message % {"path": directory})
    if url and not (_is_url_without_credentials(url) and model):
        raise ApplicationError(
            _("An endpoint needs an http or https URL without credentials, and a model name.")
        )
    fields = {"folder": directory, "url": url, "model": model, "api_key": api_key}
    if not ModelSource.objects.get_or_create(name=name, defaults=fields)[1]:
        message = _("The name %(name)s is taken. Remove that model first.")
        raise ApplicationError(message % {"name": name})


def delete_model_source(source_id: int) -> None:
    """Unregister a model directory or endpoint, and delete its shared copy if now unused."""
    for source in ModelSource.objects.filter(pk=source_id):
        source.delete()
        delete_unused_model(source.folder)


def _is_url_without_credentials(url: str) -> bool:
    """Return whether `url` is HTTP(S) with a host, and has no user, password or query."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    has_credentials = parts.query or "@" in parts.netloc
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not has_credentials
