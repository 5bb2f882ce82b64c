"""Fifty concurrent annotators, on the database that the environment selects."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import requests

from tests.support.live_site import LiveSite, SiteClient
from tests.support.processes import find_web_server, wait_until
from tests.support.samples import FISH_OPTIONS, generate_rows, parse_jsonl

USER_COUNT = 50
# Registering through the form would spend most of the test's time on hashing passwords.
CREATE_SESSIONS = f"""
from django.test import Client
from riddlesmith.accounts.models import User
for index in range({USER_COUNT}):
    client = Client()
    user = User.objects.create(username=f"user{{index}}")
    client.force_login(user, "riddlesmith.accounts.sessions.ModelBackend")
    print(client.cookies["sessionid"].value)
"""


@pytest.fixture(scope="module")
def live_site(tmp_path_factory):
    with LiveSite(tmp_path_factory.mktemp("concurrency")) as site:
        site.import_rows(generate_rows(4000, "teaser"))
        site.start_server()
        yield site


@pytest.fixture(scope="module")
def clients(live_site):
    session_ids = live_site.run_command("shell", "-v", 0, "-c", CREATE_SESSIONS).stdout.split()
    clients = [SiteClient(live_site) for _ in session_ids]
    for client, session_id in zip(clients, session_ids, strict=True):
        client.cookies["sessionid"] = session_id
    return clients


def map_concurrently(function, clients):
    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(function, clients))


def export_annotated_questions(site):
    site.run_command("export_riddles", "--out", path := site.directory / "out.jsonl")
    return {row["question"] for row in parse_jsonl(path.read_bytes()) if row["distractors"]}


def submit_card(client, card):
    """Submit distractors for `card`, and return the next card."""
    response = client.post_distractors(card, FISH_OPTIONS)
    assert response.status_code == 200, response.text
    return response.json()["card"]


def test_queue_leases_each_riddle_once_during_import(live_site, clients):
    barrier = threading.Barrier(USER_COUNT)
    submitted_questions = []

    def submit_cards(client):
        barrier.wait(90)
        card = client.get_next_card()
        for _ in range(8):
            submitted_questions.append(card["question"])
            card = submit_card(client, card)

    initial_questions = export_annotated_questions(live_site)
    with ThreadPoolExecutor() as pool:
        import_future = pool.submit(live_site.import_rows, generate_rows(18000))
        map_concurrently(submit_cards, clients)
        import_future.result()
    assert len(set(submitted_questions)) == len(submitted_questions) == USER_COUNT * 8
    assert export_annotated_questions(live_site) - initial_questions == set(submitted_questions)
    assert "Traceback" not in live_site.log_path.read_text()


def test_submit_stores_concurrent_duplicates_once(clients):
    card = clients[0].get_next_card()
    responses = map_concurrently(
        lambda client: client.post_distractors(card, FISH_OPTIONS, token="same-form"),
        [clients[0]] * 6,
    )
    assert [response.status_code for response in responses] == [200] * 6
    assert len({response.json()["card"]["id"] for response in responses}) == 1
    assert clients[0].get(f"/riddles/{card['id']}/").text.count("Wrote distractors") == 1


def test_web_processes_stay_under_memory_limit_without_torch(live_site, clients):
    map_concurrently(lambda client: submit_card(client, client.get_next_card()), clients)
    web_processes = find_web_server(live_site.spawned_processes[-1]).children()
    assert web_processes
    for process in web_processes:
        assert process.memory_info().rss < 150e6
        if psutil.LINUX:
            assert not any("torch" in mapping.path for mapping in process.memory_maps())


def test_acknowledged_submissions_survive_sigkill(live_site, clients):
    acknowledged_questions = []

    def submit_until_disconnected(client):
        with suppress(requests.RequestException, json.JSONDecodeError):
            card = client.get_next_card()
            while True:
                next_card = submit_card(client, card)
                acknowledged_questions.append(card["question"])
                card = next_card

    with ThreadPoolExecutor() as pool:
        future = pool.submit(map_concurrently, submit_until_disconnected, clients)
        wait_until(lambda: len(acknowledged_questions) > 150 or future.done())
        live_site.kill_processes()
        future.result()
    live_site.start_server()
    assert len(acknowledged_questions) > 150
    assert set(acknowledged_questions) <= export_annotated_questions(live_site)
    assert submit_card(clients[0], clients[0].get_next_card())
