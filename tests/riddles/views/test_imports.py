import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from riddles.models import Collection, Import, Upload
from riddlesmith.jobs.models import Job
from tests.riddles.helpers import FISH_AND_HORSE, list_active_riddles
from tests.support.actions import run_queued_jobs
from tests.support.samples import FISH, encode_jsonl


@pytest.fixture
def lead_client(lead, make_client):
    return make_client(lead)


def upload_and_confirm(client, file_name, content, collection="main"):
    """Upload a file, confirm its preview if there is one, and return the last job's result page."""
    data = {"files": SimpleUploadedFile(file_name, content), "collection": collection}
    job_url = client.post("/import/", data).url
    run_queued_jobs()
    if batch := client.get(job_url, follow=True).context.get("batch"):
        job_url = client.post(f"/import/{batch.pk}/confirm/", {"action": "import"}).url
        run_queued_jobs()
    return client.get(job_url, follow=True)


def test_upload_redirects_to_report(lead_client):
    content = encode_jsonl([FISH, FISH, {"question": "<b>甲</b>"}])
    report = upload_and_confirm(lead_client, "a.jsonl", content).context["report"]
    assert (report["added"], report["duplicates"], report["rejected"]) == (1, 1, 1)
    assert not Upload.objects.exists()


def test_upload_of_invalid_file_shows_error(lead_client):
    assert "cannot be opened" in upload_and_confirm(lead_client, "a.xlsx", b"a,b\n1,2").text
    assert Job.objects.get().state == "failed"


def test_upload_over_size_limit_is_rejected(lead_client, settings):
    settings.MAX_UPLOAD_BYTES = 2**20
    data = {"files": SimpleUploadedFile("a.csv", b"x" * 2**21), "collection": "main"}
    response = lead_client.post("/import/", data)
    assert response.status_code == 413 and "1 MB" in response.text


def test_upload_is_stored_only_after_corrected_preview(lead_client):
    content = "甲,乙,丙\n什么鱼不能吃？,鲤鱼,木鱼\n没有谜底,=1+1,\n".encode()
    data = {"files": SimpleUploadedFile("a.csv", content), "text": "什么马不会跑？——木马"}
    lead_client.post("/import/", data | {"collection": "main"})
    run_queued_jobs()
    url = Import.objects.get().get_absolute_url()
    response = lead_client.get(url)
    assert not response.context["is_valid"] and "木马" in response.text

    layout = {"columns-0": ["question", "explanation", "answer"], "header-0": "True"}
    lead_client.post(f"{url}confirm/", layout)
    run_queued_jobs()
    assert lead_client.get(url).context["is_valid"] and list_active_riddles() == []

    lead_client.post(f"{url}confirm/", layout | {"action": "import"})
    run_queued_jobs()
    assert list_active_riddles() == FISH_AND_HORSE
    rejected_line = lead_client.get(f"{url}refused.csv").text.splitlines()[1]
    assert rejected_line == "没有谜底,,'=1+1,a.csv,3,The row has no answer."

    lead_client.post(f"{url}undo/")
    run_queued_jobs()
    assert list_active_riddles() == [] and "Riddles deleted: 2" in lead_client.get(url).text


def test_upload_can_be_discarded_after_preview(lead_client):
    lead_client.post("/import/", {"collection": "main", "text": "什么鱼不能吃？——木鱼"})
    run_queued_jobs()
    lead_client.post(f"/import/{Import.objects.get().pk}/confirm/", {"action": "discard"})
    assert not Import.objects.exists() and not Upload.objects.exists()


def test_identical_upload_reuses_pending_import(lead_client):
    for answer in ("木鱼", "木鱼", "鱿鱼"):
        lead_client.post("/import/", {"collection": "main", "text": f"什么鱼不能吃？——{answer}"})
    assert Import.objects.count() == 2


@pytest.mark.parametrize(
    ("file_name", "content"),
    [("a.xlsx", b"invalid"), ("a.csv", "甲,乙,丙\n一,二,三".encode()), ("a.jsonl", b'{"a": 1}')],
    ids=["unreadable", "ambiguous columns", "all rows rejected"],
)
def test_failed_upload_creates_no_collection(lead_client, file_name, content):
    assert upload_and_confirm(lead_client, file_name, content, "new").status_code == 200
    assert not Collection.objects.filter(name="new").exists()


def test_upload_creates_and_selects_new_collection(lead_client):
    upload_and_confirm(lead_client, "a.jsonl", encode_jsonl([FISH]))
    upload_and_confirm(lead_client, "a.jsonl", encode_jsonl([FISH]), "new")
    assert lead_client.get("/riddles/").context["collection"].name == "new"
