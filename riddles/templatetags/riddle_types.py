from django import template

from riddles.selectors.riddles import get_type_label

register = template.Library()
register.filter("type_label", get_type_label)
