from django.urls import include, path

from annotation.views import dashboard, editor, queues, quiz, review, studies

_REVIEW_PATTERNS = [
    path("", review.show_next_flag, name="flag-next"),
    path("scan/", review.start_scan, name="scan"),
    path("flags/", review.list_flags, name="flag-list"),
    path("flags/settle/", review.resolve_selected_flags, name="flag-bulk-resolve"),
    path("flags/<int:pk>/", review.show_flag, name="flag-detail"),
    path("flags/<int:pk>/settle/", review.submit_resolution, name="flag-resolve"),
    path("sets/", review.list_submissions, name="submission-list"),
    path("sets/next/", review.show_next_submission, name="submission-next"),
    path("sets/approve/", review.approve_selected_submissions, name="submission-bulk-approve"),
    path("sets/<int:pk>/", review.submit_review, name="submission-review"),
    path("cross-check/", review.start_cross_check, name="cross-check"),
    path("drafts/", review.list_candidates, name="candidate-list"),
    path("drafts/settle/", review.resolve_candidates, name="candidate-bulk-resolve"),
]
_STUDY_PATTERNS = [
    path("", studies.list_studies, name="study-list"),
    path("plan/", studies.preview_study, name="study-preview"),
    path("<int:pk>/", studies.show_study, name="study-detail"),
    path("<int:pk>/agreement/", studies.show_agreement, name="study-agreement"),
    path("<int:pk>/<slug:name>.<slug:extension>", studies.download_table, name="study-table"),
    path("<int:pk>/close/", studies.close_study, name="study-close"),
    path("<int:pk>/delete/", studies.delete_study, name="study-delete"),
    path("<int:pk>/links/", studies.create_links, name="study-add-links"),
    path("sittings/<int:pk>/", studies.update_session, name="session-update"),
    path("sittings/<int:pk>/code.svg", studies.render_qr_code, name="session-qr-code"),
]

app_name = "annotation"
urlpatterns = [
    path("", dashboard.show_home, name="home"),
    path("write/", editor.show_editor, name="editor"),
    path("write/check/", editor.check_distractors, name="editor-check"),
    path("write/submit/", editor.create_submission, name="editor-submit"),
    path("write/keep/", editor.refresh_card, name="editor-refresh"),
    path("write/back/", editor.reopen_submission, name="editor-previous"),
    path("check/", queues.show_next_item, name="item-next"),
    path("check/<int:pk>/", queues.submit_verdict, name="item-verdict"),
    path("queues/<slug:queue>/skip/", queues.create_skip, name="queue-skip"),
    path("queues/<slug:queue>/unskip/", queues.clear_skips, name="queue-unskip"),
    path("queues/<slug:queue>/flag/", queues.flag_queued_riddle, name="queue-flag"),
    path("review/", include(_REVIEW_PATTERNS)),
    path("dashboard/rewrites/", dashboard.list_leaks, name="leak-list"),
    path("dashboard/<int:pk>/rewrites/", dashboard.update_rewrites, name="rewrite-queue-update"),
    path("dashboard/", dashboard.show_dashboard, name="dashboard"),
    path("dashboard/<int:pk>/writing/", dashboard.update_write_queue, name="write-queue-update"),
    path("dashboard/<int:pk>/checking/", dashboard.start_check_plan, name="check-plan-create"),
    path("dashboard/<int:pk>/embed/", dashboard.start_embedding, name="embed"),
    path("dashboard/plans/<int:pk>/stop/", dashboard.stop_check_plan, name="check-plan-delete"),
    path("studies/", include(_STUDY_PATTERNS)),
    path("quiz/<slug:secret>/", quiz.show_quiz, name="quiz"),
    path("quiz/<slug:secret>/report/", quiz.report_options, name="quiz-report"),
    path("quiz/<slug:secret>/withdraw/", quiz.withdraw_participant, name="quiz-withdraw"),
    path("quiz/<slug:secret>/fonts.css", quiz.serve_fonts, name="quiz-fonts"),
]
