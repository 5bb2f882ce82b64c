import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0003_check_task_riddle"),
        ("riddles", "0008_usable_imported_distractors"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="submission",
            options={"verbose_name": "submission"},
        ),
        migrations.RemoveField(
            model_name="checktask",
            name="item",
        ),
        migrations.AddField(
            model_name="rewrite",
            name="reduction",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="submission",
            name="payload_digest",
            field=models.CharField(default="", max_length=16),
        ),
        migrations.AlterField(
            model_name="checktask",
            name="riddle",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="check_tasks",
                to="riddles.riddle",
            ),
        ),
        migrations.AlterField(
            model_name="lease",
            name="queue",
            field=models.CharField(
                choices=[
                    ("write", "Writing"),
                    ("check", "Checking"),
                    ("flags", "Flags"),
                    ("sets", "Submissions"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="rewrite",
            name="riddle",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="rewrites",
                to="riddles.riddle",
            ),
        ),
        migrations.AlterField(
            model_name="skip",
            name="queue",
            field=models.CharField(
                choices=[
                    ("write", "Writing"),
                    ("check", "Checking"),
                    ("flags", "Flags"),
                    ("sets", "Submissions"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="submission",
            name="state",
            field=models.CharField(
                choices=[
                    ("pending", "Not reviewed yet"),
                    ("approved", "Approved"),
                    ("returned", "Returned"),
                    ("replaced", "Superseded"),
                    ("withdrawn", "Withdrawn"),
                ],
                db_index=True,
                default="pending",
                max_length=10,
            ),
        ),
    ]
