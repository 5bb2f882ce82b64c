"""A read-only admin with exports. An edit here would bypass the history and frozen releases."""

from typing import override

from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils.translation import gettext_lazy as _

from riddles.models import Release, Riddle
from riddles.releases import export
from riddlesmith.exceptions import ApplicationError
from riddlesmith.runtime.process_pool import run_in_subprocess

admin.site.unregister(Group)


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    actions = ["export_jsonl"]

    @override
    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        """Deny the permission to every user, because the admin site is read-only."""
        return False

    has_change_permission = has_delete_permission = has_add_permission


@admin.register(Riddle)
class RiddleAdmin(ReadOnlyAdmin):
    list_display = ["question", "hint", "answer", "type"]
    list_filter = ["collection", "type", "state"]
    search_fields = ["question", "answer"]
    fields = ["uid", "type", "question", "hint", "answer", "explanation", "source"]
    ordering = ["id"]

    @admin.action(description=_("Export the selected active riddles as JSONL"))
    def export_jsonl(self, request: HttpRequest, riddles: QuerySet[Riddle]) -> HttpResponseBase:
        """Stream the selected active riddles as a JSON Lines download."""
        if not (riddles := riddles.filter(state=Riddle.State.ACTIVE)).exists():
            raise ApplicationError(_("None of the selected riddles is active."))
        return StreamingHttpResponse(
            export.iter_riddle_lines(riddles),
            content_type="application/jsonl; charset=utf-8",
            headers={"Content-Disposition": 'attachment; filename="riddles.jsonl"'},
        )


@admin.register(Release)
class ReleaseAdmin(ReadOnlyAdmin):
    list_display = ["name", "collection", "state", "mode", "hash"]
    fields = ["name", "collection", "state", "mode", "hash", "choices", "seed"]

    @override
    def get_queryset(self, request: HttpRequest) -> QuerySet[Release]:
        """Return the releases, newest first, except resampled copies that experiments create."""
        return Release.query_listed().order_by("-id")

    @admin.action(description=_("Export the selected releases as JSONL"))
    def export_jsonl(self, request: HttpRequest, releases: QuerySet[Release]) -> FileResponse:
        """Respond with a zip archive of the selected releases' JSONL files and manifests."""
        if len(releases) == 1:
            archive = run_in_subprocess(export.build_release_archive, releases[0])
            return FileResponse(archive, as_attachment=True, filename=f"{releases[0]}.zip")
        files = {
            f"{release.collection}/{release}/{name}": content
            for release in releases
            for name, content in export.export_release_files(release).items()
        }
        archive = export.build_zip_archive(files)
        return FileResponse(archive, as_attachment=True, filename="releases.zip")
