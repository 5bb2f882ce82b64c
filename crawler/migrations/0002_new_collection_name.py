import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crawler", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="crawl",
            name="new_collection_name",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AlterField(
            model_name="crawl",
            name="collection",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="crawls",
                to="riddles.collection",
            ),
        ),
    ]
