from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evaluation", "0002_scale"),
    ]

    operations = [
        migrations.AddField(
            model_name="audit",
            name="test_credits",
            field=models.BinaryField(null=True),
        ),
        migrations.AddField(
            model_name="panel",
            name="is_closed",
            field=models.BooleanField(default=False),
        ),
    ]
