from unittest.mock import Mock

import pytest

from annotation.models import Leak, Rewrite
from evaluation.models import Audit
from evaluation.services.audits import get_or_compute_audit
from riddles.models import Collection, Release
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Job
from tests.evaluation.helpers import upload_run
from tests.support.actions import (
    get_next_card,
    import_rows,
    make_release,
    post_distractors,
    run_command,
    run_queued_jobs,
)
from tests.support.samples import CHARACTERS, build_leaky_teasers

pytestmark = pytest.mark.django_db


@pytest.fixture
def leaky_rows():
    """Import teasers whose answer is usually the longest option."""
    rows = build_leaky_teasers(150)
    import_rows(rows)
    return rows


def audit_release(name):
    return {probe["name"]: probe for probe in run_command("audit", name, "--json")["probes"]}


def test_audit_explains_leak_that_resplit_balanced_release_closes(leaky_rows, lead, make_client):
    release = make_release("kept", mode="keep")
    length = audit_release("kept")["length"]
    assert length["leak"] and length["blind"] and length["accuracy"] > 0.6
    assert "balanced" in length["remedy"]
    page = make_client(lead).get(f"/releases/{release.pk}/audit/").text
    assert release.items.get(uid=length["examples"][0]).question in page
    assert "LEAK" in run_command("audit", "kept")

    make_release("balanced", resplit=True)
    probes = audit_release("balanced")
    assert not any(probe["leak"] for probe in probes.values())
    length = probes["length"]
    assert (length["splits"], length["items"]) == ("held_out", 30)
    assert length["accuracy"] < 0.3 and probes["classifier"]["train_accuracy"] is None
    assert length["train_accuracy"] > 0.7


def test_audit_of_older_method_is_queued_again(leaky_rows, lead, make_client):
    release = make_release()
    run_queued_jobs()
    run_command("evaluate", "v1", "--solver", "random")
    run_queued_jobs()
    audit = Audit.objects.get()
    del audit.findings["version"]
    audit.save()
    make_client(lead).get(release.runs.get().get_absolute_url())
    run_queued_jobs()
    assert "version" in Audit.objects.get().findings


def test_new_release_is_audited_for_leaderboard(leaky_rows, lead, make_client):
    release = make_release(mode="keep")
    run_queued_jobs()
    run_command("evaluate", "v1", "--solver", "random")
    assert "Best blind probe" in make_client(lead).get(f"/reports/{release.pk}/").text


def test_audit_counts_cross_split_duplicates_and_tokenizer_collisions(
    monkeypatch, lead, make_client
):
    tokenizers = pytest.importorskip("tokenizers")
    vocabulary = {text: index for index, text in enumerate(["[UNK]", *CHARACTERS[1:]])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    monkeypatch.setattr("evaluation.services.audits.load_tokenizer", lambda model: tokenizer)
    row = {"type": "character", "question": "一口咬掉牛尾巴", "label": 0}
    splits = {"告晧明林好": "train", "休晧明林好": "test"}
    import_rows([row | {"choices": list(text), "split": split} for text, split in splits.items()])
    release = make_release(mode="keep")
    findings = run_command("audit", "v1", "--json")
    assert (findings["straddling"]["same"], findings["tokenizer"]["items"]) == (1, 1)
    page = make_client(lead).get(f"/releases/{release.pk}/audit/").text
    assert page.count(row["question"]) == 3  # two duplicates and one collision


def test_rewrite_shows_instruction_and_lowers_probe(leaky_rows, lead, annotator, make_client):
    form = {"type": "teaser", "cue": "length", "way": "highest"}
    make_client(lead).post(f"/dashboard/{Collection.get_by_name('main').pk}/rewrites/", form)
    queued_count = Rewrite.objects.count()
    assert 60 < queued_count < 90
    client = make_client(annotator)
    card = get_next_card(client)
    assert "Write one longer than the answer." in card["instruction"]
    distractors = ["苹果", "香蕉", "西红柿", "一只很大很圆又很甜的绿皮西瓜"]
    assert post_distractors(client, distractors, card).status_code == 200
    initial_accuracy, current_accuracy = Leak.objects.get().accuracies
    assert initial_accuracy - current_accuracy == pytest.approx(1 / len(leaky_rows))
    assert Rewrite.objects.filter(reduction=None).count() == queued_count - 1


def test_pages_do_not_requeue_failed_audit(leaky_rows, lead, make_client):
    release, client = make_release(), make_client(lead)
    run = upload_run(release, "model")
    Audit.objects.create(release=release, revision=release.revision, findings={"version": 1})
    Job.objects.filter(kind="audit").update(state=Job.State.FAILED, error="Out of memory.")
    for url in (run.get_absolute_url(), f"/reports/{release.pk}/"):
        assert client.get(url).status_code == 200
    assert "Out of memory." in client.get(f"/releases/{release.pk}/audit/").text
    assert Job.objects.filter(kind="audit").count() == 1


def test_tokenizer_is_downloaded_only_on_request_and_without_token(
    leaky_rows, lead, make_client, monkeypatch, tmp_path
):
    hub, tokenizers = map(pytest.importorskip, ("huggingface_hub", "tokenizers"))
    path, download = tmp_path / "tokenizer.json", Mock(side_effect=OSError("No route."))
    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: path.exists() and str(path))
    client, url = make_client(lead), f"/releases/{make_release().pk}/audit/"
    run_queued_jobs()
    assert run_command("audit", "v1", "--json")["tokenizer"] is None
    assert "Not checked" in client.get(url).text and not download.called

    client.post(f"{url}tokenizer/")
    run_queued_jobs()
    assert "No route." in client.get(url).text
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[UNK]": 0}, "[UNK]"))
    download.side_effect = lambda *arguments, **options: tokenizer.save(str(path))
    assert run_command("audit", "v1", "--download-tokenizer", "--json")["tokenizer"]["items"] == 150
    assert "in 150 items" in client.get(url).text
    assert [call.kwargs for call in download.call_args_list] == [{"token": False}] * 2


@pytest.mark.django_db(transaction=True)
def test_audit_of_discarded_draft_names_cause(leaky_rows):
    draft = make_release(freeze=False)

    def discard_draft(stage, done, total):
        if stage == "Grouping questions":
            Release.objects.filter(pk=draft.pk).delete()

    with pytest.raises(ApplicationError, match="discarded"):
        get_or_compute_audit(draft, discard_draft)
