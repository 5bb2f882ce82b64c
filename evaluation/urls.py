from django.urls import include, path
from django.views.generic import TemplateView
from rest_framework.routers import SimpleRouter

from evaluation.api import views as api
from evaluation.api.schema import SchemaView
from evaluation.exports import EXPORTERS
from evaluation.views import experiments, reports, runs, solvers
from riddles.views.releases import download_release
from riddlesmith.accounts.permissions import require_reviewer

app_name = "evaluation"

router = SimpleRouter()
router.register("releases", api.ReleaseViewSet, "api-release")
router.register("solvers", api.SolverViewSet, "api-solver")
router.register("jobs", api.RunViewSet, "api-job")
router.register("experiments", api.ExperimentViewSet, "api-experiment")

cancel, retry = {"action": "cancel"}, {"action": "retry"}
experiment_patterns = [
    path("", experiments.list_experiments, name="experiment-list"),
    path("<int:pk>/", experiments.show_experiment, name="experiment-detail"),
    path("<int:pk>/cancel/", experiments.update_experiment, cancel, "experiment-cancel"),
    path("<int:pk>/retry/", experiments.update_experiment, retry, "experiment-retry"),
]
evaluate_patterns = [
    path("", runs.list_runs, name="run-list"),
    path("fields/", runs.render_solver_fields, name="solver-fields"),
    path("upload/", runs.upload_predictions, name="prediction-upload"),
    path("runs/<int:pk>/", runs.show_run, name="run-detail"),
    path("runs/<int:pk>/predictions/", runs.download_predictions, name="prediction-download"),
    path("runs/<int:pk>/cancel/", runs.update_run, cancel, "run-cancel"),
    path("runs/<int:pk>/retry/", runs.update_run, retry, "run-retry"),
    path("runs/<int:pk>/delete/", runs.remove_run, name="run-delete"),
    path("solve/", solvers.solve_riddle, name="glyph-solve"),
    path("solve/train/", solvers.start_training, name="glyph-train"),
    path("models/", solvers.list_model_sources, name="model-list"),
    path("models/<int:pk>/remove/", solvers.remove_model_source, name="model-remove"),
    path("reproduce/", experiments.reproduce_paper, name="reproduction"),
    path("reproduce/measure/", experiments.start_measurement, name="throughput-measure"),
]
report_patterns = [
    path("", reports.show_latest_report, name="report-latest"),
    path("<int:pk>/", reports.show_report, name="report-detail"),
    path("<int:pk>/errors/", reports.list_errors, name="report-errors"),
    path("<int:pk>/items/", reports.show_item_analysis, name="report-items"),
    path("<int:pk>/tables/<slug:name>.<slug:extension>", reports.export_table, name="report-table"),
    path("<int:pk>/charts/<slug:name>.svg", reports.show_chart, name="report-chart"),
    path("<int:pk>/download/", reports.download_report, name="report-download"),
    path("items/<int:pk>/flag/", reports.flag_item, name="item-flag"),
]
exporters = {"exporters": EXPORTERS}
api_docs = require_reviewer(TemplateView.as_view(template_name="evaluation/api.html"))
urlpatterns = [
    path("evaluate/", include(evaluate_patterns)),
    path("evaluate/experiments/", include(experiment_patterns)),
    path("releases/<int:pk>/audit/", reports.show_audit, name="audit-detail"),
    path("releases/<int:pk>/audit/tokenizer/", reports.start_tokenizer_check, name="audit-update"),
    path("releases/<int:pk>/export/<slug:form>/", download_release, exporters, "release-export"),
    path("reports/", include(report_patterns)),
    path("api/", include(router.urls)),
    path("api/schema/", SchemaView.as_view(), name="api-schema"),
    path("api/docs/", api_docs, name="api-docs"),
]
