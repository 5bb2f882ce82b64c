"""Form input survives an expired or renewed sign-in."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse
from selectolax.lexbor import LexborHTMLParser

from riddles.models import Flag, Riddle
from riddlesmith.accounts.resubmission import MAX_FORM_CHARACTERS
from tests.support.actions import import_rows
from tests.support.samples import FISH

pytestmark = pytest.mark.django_db
NOTE = '<b>两个"答案"</b>\r\n第二行'


@pytest.fixture
def riddle_path(lead):
    lead.set_password("correct horse")
    lead.save()
    import_rows([FISH])
    return Riddle.objects.get().get_absolute_url()


def sign_in(client, login_response):
    credentials = {"username": "lead", "password": "correct horse"}
    return client.post(login_response.url, credentials, follow=True)


def read_inputs(response):
    inputs = LexborHTMLParser(response.text).css("main input[type=hidden]")
    return {node.attributes["name"]: node.attributes["value"] or "" for node in inputs}


def post_flag(client, riddle_path, origin="http://testserver"):
    headers = {"Origin": origin, "Referer": origin + riddle_path}
    return client.post(f"{riddle_path}flag/", {"kind": "garbled", "note": NOTE}, headers=headers)


def test_expired_post_is_stored_once_after_sign_in_and_confirmation(client, riddle_path):
    page = sign_in(client, post_flag(client, riddle_path))
    assert not Flag.objects.exists() and "<b>两个" not in page.text
    confirmation_url = page.redirect_chain[-1][0]
    for _attempt in range(2):
        response = client.post(confirmation_url, read_inputs(page), follow=True)
        assert response.request["PATH_INFO"] == riddle_path
    assert Flag.objects.get().reason.splitlines() == NOTE.splitlines()


def test_stale_csrf_token_keeps_input_of_same_origin_only(lead, riddle_path):
    client = Client(enforce_csrf_checks=True)
    client.force_login(lead, "riddlesmith.accounts.sessions.ModelBackend")
    client.get(riddle_path)
    assert read_inputs(client.get(post_flag(client, riddle_path).url))["kind"] == "garbled"
    response = post_flag(client, riddle_path, "https://elsewhere.invalid")
    assert response.status_code == 403 and "RIDDLESMITH_URL" in response.text
    assert len(client.session["unsent_forms"]) == 1 and not Flag.objects.exists()


def test_expired_upload_asks_for_its_file_again(client, riddle_path):
    data = {"collection": "新题库", "files": SimpleUploadedFile("谜语.csv", b"a,b")}
    page = sign_in(client, client.post("/import/", data))
    assert read_inputs(page)["collection"] == "新题库" and "again: 谜语.csv" in page.text


def test_passwords_and_oversized_input_are_not_stored(client):
    response = client.post("/account/", {"old_password": "secret"})
    assert response.url == "/login/?next=/"
    assert client.post("/import/", {"text": "谜" * MAX_FORM_CHARACTERS}).status_code == 401
    assert "unsent_forms" not in client.session


def test_resubmit_page_does_not_redirect_to_another_site(client):
    client.get("/login/")
    assert client.get("/resubmit/unknown/?page=//elsewhere.invalid/").url == "/"


def test_expired_htmx_request_redirects_the_whole_page(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/riddles/"}
    assert client.get("/riddles/", headers=headers)["HX-Redirect"] == "/login/?next=/riddles/"


def test_input_survives_redirect_that_browser_does_not_follow(client, riddle_path):
    page = sign_in(client, post_flag(client, riddle_path))
    confirmation_url = page.redirect_chain[-1][0]
    assert client.post(confirmation_url, read_inputs(page)).status_code == 307
    client.post(confirmation_url, read_inputs(page), follow=True)
    assert Flag.objects.count() == 1 and not client.session["unsent_forms"]


def test_input_survives_loss_of_all_cookies(riddle_path):
    client = Client(enforce_csrf_checks=True)
    confirmation_url = post_flag(client, riddle_path).url
    assert read_inputs(client.get(confirmation_url))["kind"] == "garbled"
    assert "Allow cookies" in Client().get(confirmation_url).text


def test_endpoint_key_is_not_stored(client):
    response = client.post(reverse("evaluation:model-list"), {"name": "a", "key": "test-key"})
    assert response.url == "/login/?next=/" and "unsent_forms" not in client.session
