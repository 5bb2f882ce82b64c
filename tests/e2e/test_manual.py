"""The shell examples in the documentation, extracted from its pages and run unmodified."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support.samples import ROOT, STARTER_PATH


def run_examples(page_name, directory, environment):
    """Run a page's `sh` blocks in one shell, and assert that stdout contains its `text` blocks."""
    markdown = (ROOT / "docs" / page_name).read_text()
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", markdown, re.M | re.S)
    script = "".join(text for language, text in blocks if language == "sh")
    command = ["bash", "-euo", "pipefail", "-c", script]
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for line in "".join(text for language, text in blocks if language == "text").splitlines():
        assert re.search(".*".join(map(re.escape, line.split("…"))), result.stdout), line
    return result.stdout


def test_tutorial_produces_release_and_report(live_site, tmp_path):
    if not (ROOT / ".venv").exists():
        pytest.skip("There is no .venv, so ./run would install dependencies. Use ./test.")
    (checkout := tmp_path / "checkout").mkdir()
    for entry in ROOT.iterdir():
        if entry.name != "tutorial":  # The output directory of an earlier manual run.
            (checkout / entry.name).symlink_to(entry)
    lines = run_examples("tutorial.md", checkout, live_site.environment).splitlines()

    output_directory = checkout / "tutorial"
    manifest = json.loads((output_directory / "benchmark" / "manifest.json").read_text())
    assert lines[-1].split()[0] == manifest["hash"]
    assert "glyph" in (output_directory / "report" / "index.html").read_text()
    assert all("shared_" in line for line in lines if "LEAK" in line)


def test_api_examples_start_run_and_score_predictions(live_site):
    if not (shutil.which("curl") and shutil.which("jq")):
        pytest.skip("The examples need curl and jq.")
    live_site.run_command("import_riddles", STARTER_PATH)
    live_site.run_command("release", "v1")
    live_site.start_server()
    token = live_site.register_lead().create_token()
    variables = {"SITE": live_site.url, "TOKEN": token, "no_proxy": "127.0.0.1"}
    output = run_examples("api.md", live_site.directory, live_site.environment | variables)
    assert len(re.findall(r'"accuracy": \d', output)) == 2
