"""Validation of a release's licence against the identifiers of the Hugging Face Hub."""

import re
from difflib import get_close_matches

from django.utils.translation import gettext as _

from riddles.validators import validate_text
from riddlesmith.exceptions import ApplicationError

# From https://huggingface.co/docs/hub/repositories-licenses, without those of single models.
HUB_LICENCES = re.findall(
    r"\S+",
    """
    afl-3.0 agpl-3.0 apache-2.0 artistic-2.0 bigcode-openrail-m bigscience-bloom-rail-1.0
    bigscience-openrail-m bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0 c-uda cc
    cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0
    cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0
    cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0
    creativeml-openrail-m ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 gfdl gpl gpl-2.0 gpl-3.0 isc
    lgpl lgpl-2.1 lgpl-3.0 lgpl-lr lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl odc-by ofl-1.1 openrail
    openrail++ osl-3.0 other pddl postgresql unknown unlicense wtfpl zlib
    """,
)


def _normalize_licence(licence: str) -> str:
    """Convert "CC BY 4.0" to "cc-by-4.0", and "other: Lab licence" to "other"."""
    return re.sub(r"[\s_-]+", "-", re.split("[:：]", licence)[0].strip().lower())


def get_hub_identifier(licence: str) -> str:
    """Return a licence's Hugging Face Hub identifier, or "other" if it is not recognized.

    Earlier versions stored any text as `licence`.
    """
    identifier = _normalize_licence(licence) or "unknown"
    return identifier if identifier in HUB_LICENCES else "other"


def validate_licence(licence: str) -> str:
    """Return a stripped licence; raise unless it is empty or a Hugging Face Hub identifier."""
    licence = validate_text(licence.strip(), 200)
    if licence and (identifier := _normalize_licence(licence)) not in HUB_LICENCES:
        message = _(
            "Unknown licence “%(licence)s”; expected a Hugging Face identifier such as "
            "%(examples)s, or “other: NAME” for your own licence."
        )
        examples = get_close_matches(identifier, HUB_LICENCES, cutoff=0.5) or ["cc-by-4.0", "mit"]
        raise ApplicationError(message % {"licence": licence, "examples": ", ".join(examples)})
    return licence
