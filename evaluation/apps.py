from typing import override

from django.apps import AppConfig


class EvaluationConfig(AppConfig):
    name = "evaluation"

    @override
    def ready(self) -> None:
        """Connect the signal that enqueues a test of each built release for guessable answers."""
        from evaluation.services.follow_up_jobs import enqueue_audit
        from riddles.signals import release_built

        release_built.connect(enqueue_audit)
