"""Input that would exhaust memory or time is rejected by processes limited to 1 GiB."""

import http.client
import io
import zipfile

import pytest
import xlsxwriter

from tests.support.live_site import LiveSite
from tests.support.pages import has_job_state
from tests.support.processes import HOST, MANAGE_COMMAND, wait_until

MEMORY_LIMITED_COMMAND = ["prlimit", f"--data={2**30}", *MANAGE_COMMAND]


def build_workbook(*xml_rows, shared_string=b"b"):
    """Return an .xlsx file with `xml_rows` appended and `shared_string` at string index 2."""
    with xlsxwriter.Workbook(template := io.BytesIO()) as workbook:
        workbook.add_worksheet().write_row(0, 0, ["question", "answer", "REPLACED"])
    output = io.BytesIO()
    with (
        zipfile.ZipFile(template) as source,
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            content = source.read(name).replace(b"REPLACED", shared_string)
            head, end_tag, tail = content.partition(b"</sheetData>")
            with target.open(name, "w", force_zip64=True) as member:
                member.writelines([head, *(xml_rows if end_tag else ()), end_tag, tail])
    return output.getvalue()


# By file name: a function that builds the content, and part of the expected error message.
OVERSIZED_UPLOADS = {
    "zip_bomb.xlsx": (
        lambda: build_workbook(*[b" " * 2**20] * 2100),
        "unpacks to more than 500 MB",
    ),
    "last_cell.xlsx": (
        lambda: build_workbook(b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'),
        "stray cells",
    ),
    "shared_strings.xlsx": (
        lambda: build_workbook(
            b'<row><c t="s"><v>2</v></c></row>' * 10**5, shared_string=b"a" * 10**5
        ),
        "more than 1 GB",
    ),
    "deep.json": (lambda: b"[" * 10**6, "nested too deeply"),
    "many.json": (lambda: b"[" + b"{}," * 10**7, "million lines or records"),
    "rows.csv": (lambda: b"question,answer\n" + b"a,b\n" * 10**7, "million lines or records"),
    "deep.html": (lambda: b"<html>" + b"<div></p>" * 10**6, "nests more than"),
}


@pytest.fixture(scope="module")
def limited_site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    with LiveSite(directory, MEMORY_LIMITED_COMMAND, OMP_NUM_THREADS="1") as site:
        site.start_server("serve")
        site.spawn_command("worker")
        yield site
        assert "Traceback" not in site.log_path.read_text()


@pytest.fixture(scope="module")
def lead_client(limited_site):
    return limited_site.register_lead()


@pytest.mark.parametrize("file_name", OVERSIZED_UPLOADS)
def test_upload_job_fails_with_exceeded_limit(limited_site, lead_client, file_name):
    build_content, expected_error = OVERSIZED_UPLOADS[file_name]
    files = {"files": (file_name, build_content())}
    response = lead_client.post("/import/", data={"collection": "main"}, files=files)
    job_path = response.url.removeprefix(limited_site.url)
    wait_until(lambda: has_job_state(lead_client.get(job_path).text, "failed"))
    assert expected_error in lead_client.get(job_path).text


def test_import_rejects_only_deeply_nested_records(limited_site):
    nested = "[" * 950 + "]" * 950
    lines = [f'{{"question": "甲？", "answer": "乙", "{key}": {nested}}}' for key in ("hint", "id")]
    lines.append('{"question": "什么鱼不能吃？", "answer": "木鱼"}')
    (path := limited_site.directory / "deep.jsonl").write_text("\n".join(lines))
    report = limited_site.run_command("import_riddles", path, "--json").stdout
    assert report.count("nested too deeply") == 2 and '"added": 1' in report


def test_server_rejects_oversized_request_before_reading_body(limited_site):
    connection = http.client.HTTPConnection(HOST, limited_site.port, timeout=60)
    connection.request("POST", "/import/", headers={"Content-Length": str(5 * 2**30)})
    assert connection.getresponse().status == 413
    connection.close()


def test_json_endpoints_reject_deep_or_oversized_body(lead_client):
    token = lead_client.create_token()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def post_body(path, body):
        return lead_client.post(path, data=body, headers=headers)

    response = post_body("/api/jobs/", "[" * 10**6)
    assert response.status_code == 400
    assert response.json()["detail"] == "The JSON is nested too deeply."
    nested = "[" * 900 + "]" * 900
    body = f'{{"release": "v1", "solver": "random", "settings": {{"a": {nested}}}}}'
    assert post_body("/api/jobs/", body).status_code == 400
    assert post_body("/write/submit/", "[" * 10**6).status_code == 400
    assert post_body("/api/jobs/", " " * 21 * 2**20).status_code == 413


def test_import_rejects_oversized_file_without_reading_it(limited_site):
    with (path := limited_site.directory / "huge.csv").open("wb") as sparse_file:
        sparse_file.truncate(5 * 2**30)
    result = limited_site.run_command("import_riddles", path, check=False)
    assert "larger than 100 MB" in result.stderr
