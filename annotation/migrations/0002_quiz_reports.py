from typing import Any

from django.db import migrations, models


def update_existing_studies(apps: Any, schema_editor: Any) -> None:
    """Copy the closed state to panels, and exclude members' runs that the lead did not include."""
    closed_ids = apps.get_model("annotation", "Study").objects.exclude(closed_at=None).values("pk")
    apps.get_model("evaluation", "Panel").objects.filter(pk__in=closed_ids).update(is_closed=True)
    sessions = apps.get_model("annotation", "Sitting").objects.exclude(member=None)
    run_ids = sessions.filter(counts=None).values("run")
    apps.get_model("evaluation", "Run").objects.filter(pk__in=run_ids).update(counted=False)


class Migration(migrations.Migration):
    dependencies = [
        ("evaluation", "0003_study_results"),
        ("annotation", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="sitting",
            name="reports",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="sitting",
            name="was_signed_in",
            field=models.BooleanField(default=False),
        ),
        migrations.RunPython(update_existing_studies, migrations.RunPython.noop),
    ]
