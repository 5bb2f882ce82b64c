from django.contrib import admin
from django.urls import include, path
from django.views.i18n import set_language

from riddlesmith.accounts.permissions import allow_anonymous
from riddlesmith.web.views import check_health, render_server_error

admin.site.site_header = admin.site.site_title = "Riddlesmith"
handler500 = render_server_error

urlpatterns = [
    path("", include("annotation.urls")),
    path("", include("riddles.urls")),
    path("", include("evaluation.urls")),
    path("", include("riddlesmith.accounts.urls")),
    path("import/crawls/", include("crawler.urls")),
    path("jobs/", include("riddlesmith.jobs.urls")),
    path("language/", allow_anonymous(set_language), name="set_language"),
    path("healthz", check_health),
    path("admin/", admin.site.urls),
]
