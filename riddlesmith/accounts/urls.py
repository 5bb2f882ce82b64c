from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from riddlesmith.accounts import views
from riddlesmith.accounts.permissions import allow_anonymous

app_name = "accounts"
login_view = LoginView.as_view(template_name="accounts/login.html")
urlpatterns = [
    path("login/", allow_anonymous(login_view), name="login"),
    path("logout/", allow_anonymous(LogoutView.as_view()), name="logout"),
    path("resubmit/<slug:key>/", views.resubmit_form, name="resubmit"),
    path("join/<slug:secret>/", views.join_site, name="join"),
    path("account/", views.edit_account, name="account"),
    path("account/tokens/", views.create_token, name="token-create"),
    path("account/tokens/<int:pk>/revoke/", views.revoke_token, name="token-revoke"),
    path("team/", views.list_members, name="member-list"),
    path("team/invite/", views.invite_member, name="invitation-create"),
    path("team/links/<int:pk>/revoke/", views.revoke_link, name="link-revoke"),
    path("team/<int:pk>/", views.edit_member, name="member-update"),
    path("team/<int:pk>/reset/", views.reset_password, name="password-reset"),
]
