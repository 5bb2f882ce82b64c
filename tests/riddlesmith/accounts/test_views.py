from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotation.models import Lease
from riddlesmith.accounts.models import Link, User
from riddlesmith.accounts.services import create_setup_link, update_member
from riddlesmith.exceptions import ApplicationError
from tests.support.actions import get_riddle, import_rows, post_distractors, run_command
from tests.support.samples import FISH, FISH_OPTIONS, HORSE

pytestmark = pytest.mark.django_db
PASSWORD = "a long riddle 9"


def post_join_form(link, username):
    return Client().post(link, {"username": username, "password1": PASSWORD, "password2": PASSWORD})


def post_login_form(username, password=PASSWORD, ip_address="10.0.0.1"):
    form = {"username": username, "password": password}
    return Client().post("/login/", form, REMOTE_ADDR=ip_address)


def create_invitation(client, role="annotator"):
    return client.post("/team/invite/", {"role": role}).context["secret"]


def test_setup_link_invalidates_all_other_setup_links():
    link, other_link = create_setup_link(), create_setup_link()
    assert post_join_form(link, "林").status_code == 302
    assert post_join_form(other_link, "a").status_code == 410
    assert post_join_form(link, "c").status_code == 410
    assert list(User.objects.values_list("username", "role")) == [("林", "lead")]
    assert create_setup_link() is None


def test_invitation_assigns_role_and_survives_invalid_form(lead, make_client):
    link = create_invitation(make_client(lead), "reviewer")
    assert "already exists" in post_join_form(link, "LEAD").text
    post_join_form(link, "new")
    assert User.objects.get(username="new").role == "reviewer"


def test_invitation_rejects_unknown_role(lead, make_client):
    response = make_client(lead).post("/team/invite/", {"role": "owner"})
    assert response.status_code == 400
    assert response.context["message"].startswith("Invalid role “owner”; expected one of: ")
    assert not Link.objects.exists()


def test_invitation_expires_after_seven_days(lead, make_client):
    link = create_invitation(make_client(lead))
    Link.objects.update(created_at=timezone.now() - timedelta(days=8))
    assert post_join_form(link, "late").status_code == 410


def test_join_stores_backend_path_that_existing_sessions_use(client):
    client.post(
        create_setup_link(), {"username": "a", "password1": PASSWORD, "password2": PASSWORD}
    )
    assert client.session["_auth_user_backend"] == "riddlesmith.accounts.sessions.ModelBackend"
    assert client.get("/account/").status_code == 200


def test_password_reset_invalidates_existing_sessions(lead, annotator, make_client):
    client = make_client(annotator)
    link = make_client(lead).post(f"/team/{annotator.pk}/reset/").context["secret"]
    Client().post(link, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert post_login_form(annotator.username).status_code == 302
    assert client.get("/").url.startswith("/login/")


def test_reset_link_command_prints_valid_link(lead):
    assert "A new password for lead" in Client().get(run_command("reset_link", "lead").strip()).text


def test_deactivation_preserves_distractors_and_releases_lease(lead, annotator, make_client):
    import_rows([FISH, HORSE])
    post_distractors(client := make_client(annotator), FISH_OPTIONS)
    assert Lease.objects.exists()
    make_client(lead).post(f"/team/{annotator.pk}/", {"active": "0"})
    assert client.get("/write/").url.startswith("/login/")
    authors = {distractor["author"] for distractor in get_riddle(FISH).distractors}
    assert authors == {annotator.username}
    assert not Lease.objects.exists()


@pytest.mark.parametrize(("role", "is_active"), [("reviewer", True), ("lead", False)])
def test_update_member_rejects_removal_of_last_lead(lead, role, is_active):
    with pytest.raises(ApplicationError, match="needs a lead"):
        update_member(lead, role, is_active)


def test_lockout_applies_to_one_username_and_ip_address(lead, make_client):
    for username in ("first", "second"):
        post_join_form(create_invitation(make_client(lead)), username)
    for _ in range(8):
        post_login_form("first", "wrong")
    assert post_login_form("first").status_code == 429
    assert post_login_form("second").status_code == 302
    assert post_login_form("first", ip_address="10.0.0.2").status_code == 302


def test_reactivation_does_not_restore_old_session(lead, annotator, make_client):
    lead_client, annotator_client = make_client(lead), make_client(annotator)
    for active in "01":
        lead_client.post(f"/team/{annotator.pk}/", {"active": active})
    assert annotator_client.get("/account/").url == "/login/?next=/account/"
    assert lead_client.get("/account/").status_code == 200
