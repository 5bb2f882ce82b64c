from collections.abc import Iterable

from django import template

from evaluation.statistics.metrics import format_p_value

register = template.Library()
register.filter("p_value", format_p_value)


@register.filter("percent")
def format_percentage(fraction: object) -> str:
    """Format `fraction` as a percentage with one decimal, or as a dash if it is not a number."""
    return f"{fraction:.1%}" if isinstance(fraction, int | float) else "–"


@register.filter("zip")
def combine_pairwise(first: Iterable[object], second: Iterable[object]) -> list[tuple[object, ...]]:
    """Zip two iterables of equal length into a list of pairs, as the template filter `zip`."""
    return list(zip(first, second, strict=True))


@register.simple_tag(name="table_formats")
def list_table_formats() -> list[tuple[str, str]]:
    """List the (file extension, label) of each format in which tables can be downloaded."""
    return [("csv", "CSV"), ("md", "Markdown"), ("tex", "LaTeX")]
