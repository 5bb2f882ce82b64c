"""The OpenAPI schema, with request examples that this site accepts unchanged."""

from typing import Any, override

from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from evaluation.selectors.runs import get_frozen_releases
from riddles.splits import TEST

_DESCRIPTION = (
    "Score solvers on frozen releases. The request examples use the newest one. To copy a curl "
    "command that works outside the browser, first create a token on "
    "[your account page](/account/) and enter it under **Authorize**."
)


def _build_request_examples() -> dict[str, dict[str, Any]]:
    """Return a request body for each POST path, naming the newest release and one of its items."""
    selection, item_ids = {"release": "v1"}, ["4f1c09b2a7d3e865"]
    if release := get_frozen_releases().first():
        selection = {"release": release.name, "collection": release.collection.name}
        item_ids = list(release.items.filter(split=TEST).values_list("uid", flat=True)[:1])
    solver, predictions = {"solver": "frequency"}, [{"id": uid, "choice": 0} for uid in item_ids]
    return {
        "/api/jobs/": selection | solver,
        "/api/jobs/upload/": {**selection, "name": "example", "predictions": predictions},
        "/api/experiments/": {**selection, "design": "baselines", "solvers": [solver]},
    }


class SchemaView(SpectacularJSONAPIView):
    @extend_schema(exclude=True)
    @override
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        response: Response = super().get(request, *args, **kwargs)  # type: ignore[no-untyped-call]
        response.data["info"]["description"] = _DESCRIPTION
        for path, example in _build_request_examples().items():
            content = response.data["paths"][path]["post"]["requestBody"]["content"]
            content["application/json"]["example"] = example
        return response
