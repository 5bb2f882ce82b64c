import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "riddlesmith.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's checks would import every view.

app = Celery("riddlesmith")
app.config_from_object("django.conf:settings", namespace="CELERY")
RUN_JOB_TASK = "riddlesmith.run_job"  # Stored in the broker's messages, so it must not change.
