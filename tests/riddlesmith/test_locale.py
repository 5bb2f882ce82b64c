import polib

from tests.support.samples import ROOT

CATALOGUE_PATH = ROOT / "riddlesmith" / "locale" / "zh_Hans" / "LC_MESSAGES" / "django.po"


def get_translations(entries):
    return {entry.msgid: entry.msgstr or entry.msgstr_plural.get(0) for entry in entries}


def test_catalogue_translates_every_message():
    assert [entry.msgid for entry in polib.pofile(CATALOGUE_PATH) if not entry.translated()] == []


def test_compiled_catalogue_matches_source():
    compiled_catalogue = polib.mofile(str(CATALOGUE_PATH.with_suffix(".mo")))
    assert get_translations(compiled_catalogue) == get_translations(polib.pofile(CATALOGUE_PATH))


def test_page_language_follows_accept_language_header(db, client):
    assert "登录" in client.get("/login/", headers={"Accept-Language": "zh-CN,zh"}).text
    assert "Sign in" in client.get("/login/", headers={"Accept-Language": "de"}).text
