"""The `release` command."""

import json

import pytest
from django.core.management import CommandError

from riddles.models import Release
from riddles.releases.export import export_release_files
from tests.support.actions import import_rows, make_release, run_command
from tests.support.samples import generate_rows

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    "arguments",
    [
        ["--distractors", "number=keep"],
        ["--distractors", "keep,character=balanced"],
        ["--distractors", "keep", "--distractors", "character=balanced"],
    ],
)
def test_command_sets_mode_by_type(arguments):
    options = {"distractors": ["甲", "乙", "丙", "丁"]}
    import_rows(generate_rows(20, **options) + generate_rows(20, "number", **options))
    run_command("release", "v1", *arguments, "--draft")
    run_command("release", "v1", *arguments)
    release = Release.objects.get()
    origins = {(item.type, origin) for item in release.items.all() for origin in item.origins}
    assert {pair for pair in origins if pair[1] != "answer"} == {
        ("character", "local"),
        ("number", "imported"),
    }
    manifest = json.loads(export_release_files(release)["manifest.json"])
    assert manifest["distractors_by_type"] == {"character": "balanced", "number": "keep"}


@pytest.mark.parametrize(
    ("value", "message"),
    [("easy", "--distractors mode “easy”"), ("poem=keep", "--distractors type “poem”")],
)
def test_command_rejects_invalid_mode(value, message):
    import_rows(generate_rows(20))
    with pytest.raises(CommandError, match=message):
        run_command("release", "v1", "--distractors", value)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["release", "v1"], "exists already"),
        (["release", "../v2"], "not a usable name"),
        (["release", "v2", "--choices", "1"], "Invalid choices 1; expected a number from 2 to"),
        (["release", "v2", "--seed", "-1"], "Invalid seed -1"),
        (["release", "draft", "--seed", "1"], "has seed=0, not 1"),
        (["release", "draft", "--distractors", "number=keep"], "has number=balanced, not keep"),
        (["release", "v2", "--collection", "none"], "no collection"),
        (["export", "v9", "--out", "unused"], "no release named"),
        (["export", "draft", "--out", "unused"], "still a draft"),
    ],
)
def test_command_rejects_invalid_arguments(arguments, expected_message):
    import_rows(generate_rows(20))
    make_release()
    make_release("draft", freeze=False)
    with pytest.raises(CommandError, match=expected_message):
        run_command(*arguments)
    assert Release.objects.count() == 2


def test_command_discards_new_release_if_the_build_fails():
    import_rows(generate_rows(1))
    with pytest.raises(CommandError, match="Too few other answers"):
        run_command("release", "v1")
    assert not Release.objects.exists()
