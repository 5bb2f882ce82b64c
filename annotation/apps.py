from typing import override

from django.apps import AppConfig
from django.db.models.signals import post_save


class AnnotationConfig(AppConfig):
    name = "annotation"

    @override
    def ready(self) -> None:
        """Connect the signal receivers that update the work queues and the suggestion cache."""
        from annotation.services import item_checks, leases, rewrites, suggestion_cache
        from riddles.signals import release_built, riddles_imported
        from riddlesmith.accounts.services import member_deactivated

        riddles_imported.connect(suggestion_cache.on_riddles_imported)
        release_built.connect(rewrites.queue_leaking_riddles)
        release_built.connect(item_checks.update_check_plan)
        post_save.connect(leases.release_returned_lease, self.get_model("Submission"))
        member_deactivated.connect(leases.release_user_leases)
