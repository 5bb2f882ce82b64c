from django import forms
from django.utils.translation import gettext_lazy as _

from crawler.sites import DEFAULT_DEPTH, DEFAULT_PAGES, MAX_DEPTH, MAX_PAGES, MAX_URL_LENGTH
from riddles.forms import NameField
from riddles.models import RiddleType


class CrawlForm(forms.Form):
    site_or_url = forms.CharField(
        label=_("Site or URL"),
        help_text=_("cmiyu, yuwenmi or bmcx; or any URL, whose section is then crawled."),
        max_length=MAX_URL_LENGTH,
        widget=forms.TextInput({"list": "sites"}),
    )
    collection = NameField(label=_("Collection"), help_text=_("A new name makes a new collection."))
    type = forms.ChoiceField(
        label=_("Type"),
        required=False,
        choices=[("", _("Tell from each riddle")), *RiddleType.choices],
    )
    max_pages = forms.IntegerField(
        label=_("Most pages"), initial=DEFAULT_PAGES, min_value=1, max_value=MAX_PAGES
    )
    max_depth = forms.IntegerField(
        label=_("Most links from the start"),
        initial=DEFAULT_DEPTH,
        min_value=0,
        max_value=MAX_DEPTH,
    )
    base_url = forms.CharField(required=False, max_length=MAX_URL_LENGTH, widget=forms.HiddenInput)
