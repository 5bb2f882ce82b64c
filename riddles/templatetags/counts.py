from django import template
from django.template.defaultfilters import floatformat

from riddlesmith.web.pagination import COUNT_LIMIT

register = template.Library()


@register.filter("or_more")
def format_limited_count(count: int) -> str:
    """Format a capped row count, with "+" if it reached the cap: "999" or "1,000+"."""
    return floatformat(count, "g") + "+" * (count >= COUNT_LIMIT)
