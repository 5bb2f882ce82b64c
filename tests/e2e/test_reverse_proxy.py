"""The site behind nginx with TLS, in a browser."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.live_site import LiveSite, wait_until

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / {{ proxy_pass {upstream}; {headers} }}
    }}
}}
"""
DOCUMENTED_HEADERS = "proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;"


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def start_proxied_site(tmp_path):
    """Provide a function that starts the site and nginx, and returns the site and nginx's URL."""
    if not NGINX and not os.environ.get("RIDDLESMITH_TESTS_NEED_BROWSER"):
        pytest.skip("nginx is not installed.")

    def start_site(headers, has_public_url):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        url = f"https://localhost:{port}"
        site = stack.enter_context(
            LiveSite(tmp_path, RIDDLESMITH_URL=url if has_public_url else "")
        )
        site.start_server("serve")
        options = "-x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
        subprocess.run(["openssl", "req", *options.split()], cwd=tmp_path, check=True)
        config = NGINX_CONFIG.format(port=port, upstream=site.url, headers=headers)
        (tmp_path / "nginx.conf").write_text(config)
        command = [NGINX, "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
        stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
        wait_until(lambda: is_listening(port))
        return site, url

    with ExitStack() as stack:
        yield start_site


@pytest.mark.parametrize(
    ("headers", "has_public_url"),
    [(DOCUMENTED_HEADERS, True), ("", True), ("", False)],
    ids=["documented", "without_headers", "tunnel"],
)
def test_forms_work_over_https(start_proxied_site, open_page, headers, has_public_url):
    site, url = start_proxied_site(headers, has_public_url)
    page = open_page(SimpleNamespace(url=url), ignore_https_errors=True)
    page.goto(site.get_invitation_path())
    page.locator("[name=username]").fill("lead")
    for field in page.locator("[type=password]").all():
        field.fill("correct horse battery")
    page.locator("main button.primary").click()
    page.get_by_role("link", name="Team").first.click()

    role_select = page.get_by_label("Role: lead")
    role_select.press("ArrowUp")  # This must not submit the form.
    expect(role_select).to_have_value("reviewer")
    page.get_by_role("button", name="Change role").click()
    expect(page.get_by_role("alert")).to_contain_text("The site needs a lead")
    assert page.url == f"{url}/team/"
