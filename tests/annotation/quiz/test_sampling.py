import re
from collections import Counter

from annotation.models import Study
from riddles.models import Item
from riddles.services.flags import raise_flag
from tests.annotation.quiz.helpers import Participant, build_study_form


def count_test_items_by_type(study):
    items = Item.objects.filter(pk__in=study.items, split="test")
    return Counter(items.values_list("type", flat=True))


def test_study_form_has_paper_defaults_and_previews_interval(lead_client, release):
    form = lead_client.get("/studies/").context["form"]
    assert (form["size"].value(), form["people"].value()) == (200, 3)
    preview = lead_client.get("/studies/plan/", build_study_form(release)).text
    assert "Riddles <strong>10</strong>" in preview
    assert re.search(r"about <strong>\d", preview)


def test_sample_is_capped_by_test_split_in_every_mix(create_study):
    assert len(create_study(size=200).items) == 29
    equal = create_study(size=15, mix="equal")
    assert count_test_items_by_type(equal) == {"number": 3, "teaser": 6, "character": 6}
    custom = create_study(mix="custom", teaser=2, number=9)
    assert count_test_items_by_type(custom) == {"teaser": 2, "number": 3}


def test_practice_items_have_distinct_types_and_are_outside_test_split(create_study):
    first, second = Item.objects.filter(pk__in=create_study(size=15, mix="equal").practice)
    assert first.type != second.type
    assert {first.split, second.split} <= {"train", "validation"}


def test_sample_excludes_items_seen_by_participating_members(
    lead_client, release, create_study, annotator, other_annotator, reviewer
):
    items = list(release.items.filter(split="test").order_by("id"))
    for member, item in zip((annotator, other_annotator, reviewer), items, strict=False):
        raise_flag(item.riddle_id, member, "garbled")
    study = create_study(size=200, members=[annotator.pk])
    assert (study.items, study.sittings.count()) == ([item.pk for item in items[1:]], 3)

    path, form = f"/studies/{study.pk}/links/", {"key": "k", "count": 1}
    lead_client.post(path, form | {"member": other_annotator.pk})
    assert Study.objects.get().items == [item.pk for item in items[2:]]

    Participant(study)  # After the first consent, the items can no longer be resampled.
    response = lead_client.post(path, form | {"member": reviewer.pk})
    assert "has worked on 1 of these" in response.text
    assert study.sittings.count() == 4
