"""Recomputes derived data, since imported distractors of the type "other" are now usable."""

from typing import Any

from django.db import migrations, models

from riddles.text.normalization import get_search_key

FULL_SET = 4


def update_derived_fields(apps: Any, schema_editor: Any) -> None:
    riddle_model, tally_model = (
        apps.get_model("riddles", "Riddle"),
        apps.get_model("riddles", "Tally"),
    )
    collection_ids = set()
    candidates = riddle_model.objects.filter(type="other", distractors__icontains="imported")
    for riddle_id in list(candidates.values_list("id", flat=True)):
        riddle = riddle_model.objects.get(pk=riddle_id)
        options = [distractor["text"] for distractor in riddle.distractors]
        texts = [riddle.question, riddle.hint, riddle.answer, *riddle.accepted, riddle.explanation]
        riddle.lacking = len(options) < FULL_SET
        riddle.search_text = get_search_key("\n".join([*texts, *options]))
        riddle.save(update_fields=["lacking", "search_text"])
        collection_ids.add(riddle.collection_id)

    # A job rebuilds the search index on the next search.
    apps.get_model("riddles", "SearchIndex").objects.filter(collection__in=collection_ids).delete()
    tally_model.objects.filter(collection__in=collection_ids, type="other").delete()
    tallies = (
        riddle_model.objects.filter(collection__in=collection_ids, type="other")
        .values("collection_id", "state", "type", "lacking", "held")
        .annotate(riddles=models.Count("id"), versions=models.Sum("version"), ids=models.Sum("id"))
    )
    tally_model.objects.bulk_create(tally_model(**tally) for tally in tallies)


class Migration(migrations.Migration):
    dependencies = [("riddles", "0007_held_out_selection")]

    operations = [migrations.RunPython(update_derived_fields, migrations.RunPython.noop)]
