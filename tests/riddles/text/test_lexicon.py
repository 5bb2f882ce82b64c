from riddles.text.lexicon import get_synonyms


def test_get_synonyms_is_symmetric():
    assert "恒星" in get_synonyms("星星")
    assert "星星" in get_synonyms("恒星")


def test_get_synonyms_excludes_siblings_and_unknown_words():
    assert "左手" not in get_synonyms("右手")
    assert get_synonyms("没有这样一个词") == get_synonyms("") == ()
