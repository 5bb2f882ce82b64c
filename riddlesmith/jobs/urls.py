from django.urls import path

from riddlesmith.jobs import views

app_name = "jobs"
urlpatterns = [
    path("", views.list_jobs, name="job-list"),
    path("workers/", views.list_workers, name="worker-list"),
    path("<int:pk>/", views.show_job, name="job-detail"),
    path("<int:pk>/cancel/", views.request_cancellation, name="job-cancel"),
    path("<int:pk>/retry/", views.request_retry, name="job-retry"),
]
