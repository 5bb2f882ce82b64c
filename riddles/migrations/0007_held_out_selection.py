from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("riddles", "0006_offensive_terms"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="include_unwritten",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="release",
            name="resplit",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="release",
            name="selection",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="release",
            name="type_modes",
            field=models.JSONField(default=dict),
        ),
    ]
