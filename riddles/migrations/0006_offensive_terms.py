from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("riddles", "0005_copy_remarks"),
    ]

    operations = [
        migrations.CreateModel(
            name="OffensiveTerm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.CharField(max_length=50, unique=True)),
            ],
        ),
    ]
