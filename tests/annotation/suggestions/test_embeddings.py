import pytest

from annotation.suggestions.embeddings import find_nearest_neighbours

torch = pytest.importorskip("torch", reason="needs the models extra")
transformers = pytest.importorskip("transformers", reason="needs the models extra")

WORDS = ["金鱼", "鲨鱼", "左手", "右手", "大金鱼", "月亮"]


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("encoder")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(WORDS)))]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    transformers.BertModel(config).save_pretrained(directory)
    return str(directory)


def test_find_nearest_neighbours_ranks_by_cosine_and_excludes_answer(model_directory):
    progress_calls = []
    neighbours = find_nearest_neighbours(
        ["左手", "金鱼"], WORDS, model_directory, 2, lambda *counts: progress_calls.append(counts)
    )
    assert neighbours["左手"][0] == "右手"
    assert set(neighbours["金鱼"]) == {"鲨鱼", "大金鱼"}
    assert progress_calls[-1] == (len(WORDS), len(WORDS))


def test_find_nearest_neighbours_ignores_texts_with_unknown_tokens(model_directory):
    neighbours = find_nearest_neighbours(["龘", "左手"], [*WORDS, "靐"], model_directory)
    assert neighbours["龘"] == []
    assert sorted(neighbours["左手"]) == sorted(set(WORDS) - {"左手"})


def test_find_nearest_neighbours_loads_no_model_for_empty_input():
    assert find_nearest_neighbours([], WORDS, "absent") == {}
    assert find_nearest_neighbours(["左手"], [], "absent") == {"左手": []}
