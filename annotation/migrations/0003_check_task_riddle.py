from typing import Any

from django.db import migrations, models


def update_queues(apps: Any, schema_editor: Any) -> None:
    """Refer to each check task's riddle, and delete the leases of returns that were undone."""
    items = apps.get_model("riddles", "Item").objects.filter(pk=models.OuterRef("item"))
    tasks = apps.get_model("annotation", "CheckTask").objects
    tasks.update(riddle=models.Subquery(items.values("riddle")))
    returned = apps.get_model("annotation", "Submission").objects.filter(state="returned")
    leases = apps.get_model("annotation", "Lease").objects.filter(queue="write").exclude(extra={})
    leases.exclude(riddle__in=returned.values("riddle")).delete()


class Migration(migrations.Migration):
    dependencies = [("annotation", "0002_quiz_reports")]

    # PostgreSQL cannot alter a table in the transaction that updated it, so 0004 continues this.
    operations = [
        migrations.AddField(
            model_name="checktask",
            name="riddle",
            field=models.ForeignKey(
                "riddles.riddle", models.CASCADE, related_name="+", null=True, db_index=False
            ),
        ),
        migrations.RunPython(update_queues, migrations.RunPython.noop),
    ]
