"""Nearest neighbours by embedding cosine, BiRdQA's distractor method. Needs the `models` extra."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import Any

from riddles.text.normalization import get_answer_key

DEFAULT_MODEL = "google-bert/bert-base-chinese"

_BATCH_SIZE = 128
_MAX_TOKENS = 48


def find_nearest_neighbours(
    answers: Sequence[str],
    vocabulary: Sequence[str],
    model: str,
    neighbour_count: int = 10,
    on_progress: Callable[[int, int], None] = lambda completed, total: None,
) -> dict[str, list[str]]:
    """Map each answer to its nearest texts in `vocabulary`, excluding its own spellings.

    `model` is a Hugging Face model name or a directory. `on_progress` is called after each batch
    with the embedded and total text counts, and may raise an exception to cancel the search.
    """
    neighbours: dict[str, list[str]] = {answer: [] for answer in answers}
    texts_by_key = {get_answer_key(text): text for text in sorted(vocabulary, reverse=True)}
    words = sorted(text for key, text in texts_by_key.items() if key)
    if not neighbours or not words or neighbour_count < 1:
        return neighbours

    import torch

    # Sorted by length, to minimise padding.
    texts = sorted({*answers, *words}, key=lambda text: (len(text), text))
    vectors: dict[str, Any] = {}
    for batch_vectors in _embed_batches(texts, model):
        vectors.update(batch_vectors)
        on_progress(len(vectors), len(texts))

    matrix = torch.stack([vectors[word] for word in words])
    for batch in batched(list(neighbours), _BATCH_SIZE):
        cosines = torch.stack([vectors[answer] for answer in batch]) @ matrix.T
        best = cosines.topk(min(neighbour_count + 1, len(words)))
        for answer, scores, indices in zip(batch, best[0].tolist(), best[1].tolist(), strict=True):
            neighbours[answer] = [
                words[index]
                for score, index in zip(scores, indices, strict=True)
                if score != 0 and get_answer_key(words[index]) != get_answer_key(answer)
            ][:neighbour_count]
    return neighbours


def _embed_batches(texts: list[str], model: str) -> Iterator[dict[str, Any]]:
    """Yield mean-pooled unit vectors by text; the vector is zero if a token is unknown."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    tokenizer: Any = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
    encoder: Any = AutoModel.from_pretrained(model, trust_remote_code=False, use_kernels=False)
    encoder.to(device).eval()
    for batch in batched(texts, _BATCH_SIZE):
        inputs = tokenizer(
            list(batch), padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        ).to(device)
        with torch.inference_mode():
            states = encoder(**inputs).last_hidden_state.float()
            pooled = (states * inputs["attention_mask"].unsqueeze(-1)).sum(1)
            if tokenizer.unk_token_id is not None:
                # Otherwise all rare characters would be each other's nearest neighbours.
                pooled[(inputs["input_ids"] == tokenizer.unk_token_id).any(1)] = 0
            yield dict(zip(batch, torch.nn.functional.normalize(pooled).cpu(), strict=True))
