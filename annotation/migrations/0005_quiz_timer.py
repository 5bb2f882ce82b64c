from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0004_undoable_rewrites")]

    operations = [
        migrations.AddField(
            model_name="sitting",
            name="paused_at",
            field=models.DateTimeField(null=True),
        ),
    ]
