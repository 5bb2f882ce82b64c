from django.urls import path

from riddles.views import collections, imports, offensive_terms, releases, riddles
from riddles.views.releases import enqueue_build

app_name = "riddles"
urlpatterns = [
    path("collection/", collections.switch_collection, name="collection-switch"),
    path("collections/", collections.list_collections, name="collection-list"),
    path("collections/<int:pk>/rename/", collections.submit_name, name="collection-rename"),
    path("collections/<int:pk>/delete/", collections.start_deletion, name="collection-delete"),
    path("import/", imports.upload_files, name="import-upload"),
    path("import/starter/", imports.import_starter_set, name="import-starter"),
    path("import/<int:pk>/", imports.show_import, name="import-detail"),
    path("import/<int:pk>/confirm/", imports.confirm_import, name="import-confirm"),
    path("import/<int:pk>/refused.csv", imports.export_rejections, name="import-rejected-rows"),
    path("import/<int:pk>/undo/", imports.start_import_undo, name="import-undo"),
    path("riddles/", riddles.list_riddles, name="riddle-list"),
    path("riddles/<int:pk>/", riddles.show_riddle, name="riddle-detail"),
    path("riddles/<int:pk>/edit/", riddles.edit_riddle, name="riddle-edit"),
    path("riddles/<int:pk>/drop/", riddles.toggle_riddle_state, name="riddle-toggle"),
    path("riddles/<int:pk>/flag/", riddles.flag_riddle, name="riddle-flag"),
    path("riddles/<int:pk>/merge/", riddles.merge_riddle, name="riddle-merge"),
    path("changes/<int:pk>/undo/", riddles.revert_change, name="change-undo"),
    path("review/terms/", offensive_terms.list_terms, name="term-list"),
    path("review/terms/add/", offensive_terms.create_terms, name="term-add"),
    path("review/terms/remove/", offensive_terms.delete_term, name="term-remove"),
    path("releases/", releases.list_releases, name="release-list"),
    path("releases/new/", releases.create_draft, name="release-create"),
    path("releases/<int:pk>/", releases.show_release, name="release-detail"),
    path("releases/<int:pk>/update/", enqueue_build, {"kind": "draft"}, name="release-update"),
    path("releases/<int:pk>/freeze/", enqueue_build, {"kind": "freeze"}, name="release-freeze"),
    path("releases/<int:pk>/discard/", releases.discard_draft, name="release-discard"),
    path("releases/<int:pk>/download/", releases.download_release, name="release-download"),
    path("releases/<int:pk>/licence/", releases.update_licence, name="release-licence"),
    path("releases/<int:old>/compare/<int:new>/", releases.show_comparison, name="release-compare"),
    path("items/<int:pk>/swap/", releases.swap_option, name="item-swap-option"),
]
