"""Pagination of lists, with a bound on the cost of counting rows."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms import IntegerField
from django.http import HttpRequest

PAGE_SIZE, COUNT_LIMIT = 30, 1000
_ID_FIELD = IntegerField(min_value=0, max_value=10**15)


def paginate_rows(
    request: HttpRequest, rows: Any, page_size: int = PAGE_SIZE, row_count: int | None = None
) -> Page[Any]:
    """Return the page of `rows` that `?page=` selects. Passing `row_count` avoids a COUNT query."""
    paginator = Paginator(rows, page_size)
    if row_count is not None:
        paginator.count = row_count
    return paginator.get_page(request.GET.get("page"))


def count_with_limit(rows: QuerySet[Any], limit: int = COUNT_LIMIT) -> int:
    """Count `rows`, stopping at `limit`."""
    return rows.order_by().values("pk")[:limit].count()


def paginate_with_count_limit(
    request: HttpRequest, rows: Any, page_size: int = PAGE_SIZE
) -> Page[Any]:
    """Paginate `rows`, counting only to COUNT_LIMIT or the next page; set `paginator.has_more`."""
    limit = max(COUNT_LIMIT, (get_int_parameter(request.GET, "page") + 1) * page_size)
    row_count = count_with_limit(rows, limit + 1)
    page = paginate_rows(request, rows, page_size, min(row_count, limit))
    vars(page.paginator)["has_more"] = row_count > limit
    return page


def get_int_parameter(data: Mapping[str, Any], name: str) -> int:
    """Return the request parameter `name` as an integer, or 0 (never a valid id) if malformed."""
    try:
        return int(_ID_FIELD.clean(data.get(name)))
    except ValidationError:
        return 0
