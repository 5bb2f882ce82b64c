from django.urls import path

from crawler import views

app_name = "crawler"
urlpatterns = [
    path("", views.list_crawls, name="crawl-list"),
    path("<int:pk>/", views.show_crawl, name="crawl-detail"),
    path("<int:pk>/cancel/", views.cancel_crawl, name="crawl-cancel"),
    path("<int:pk>/retry/", views.retry_crawl, name="crawl-retry"),
    path("<int:pk>/import/", views.import_crawl, name="crawl-import"),
]
