"""A local causal language model: log-likelihoods of continuations, and greedy decoding."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import AutoModelForCausalLM, DynamicCache, DynamicLayer, GenerationConfig

from evaluation.solvers.base import SolverError
from evaluation.solvers.devices import Hardware
from evaluation.solvers.pretrained import load_config, load_tokenizer, load_weights

type Tokens = tuple[int, ...]

_DEFAULT_WINDOW_TOKENS = 2048
_RECURRENT_ARCHITECTURES = ("xlstm",)  # Their configuration does not show it.


def get_prefix_length(sequences: Sequence[Tokens]) -> int:
    """Return the length of the longest common prefix of `sequences`."""
    first, last = min(sequences), max(sequences)
    return next((index for index, token in enumerate(first) if token != last[index]), len(first))


class CausalModel:
    def __init__(self, model: str, hardware: Hardware) -> None:
        config = load_config(model)
        # BERT also loads as a causal model, and would then attend to the tokens that it predicts.
        is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        if (
            type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            or getattr(config, "is_encoder_decoder", False)
            or (is_masked and not getattr(config, "is_decoder", False))
        ):
            raise SolverError(
                f"{model} is a {config.model_type} model, not a causal language model. "
                "Choose one that generates text, or use the encoder solver."
            )
        self.tokenizer = load_tokenizer(model, config)
        self.device = hardware.device
        self.network = load_weights(AutoModelForCausalLM, model, hardware.dtype).to(self.device)
        self.window_size: int = getattr(
            config.get_text_config(), "max_position_embeddings", _DEFAULT_WINDOW_TOKENS
        )
        # Only the stop tokens are kept, because a checkpoint's generation config may sample.
        self.network.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            eos_token_id=self.network.generation_config.eos_token_id,
            pad_token_id=self.tokenizer.pad_token_id or 0,
        )
        self._forward_parameters = inspect.signature(self.network.forward).parameters
        # Sliding windows and recurrent state cannot be cropped to a common prefix.
        self._cache = DynamicCache(config=config)
        self._can_reuse_cache = (
            all(type(layer) is DynamicLayer for layer in self._cache.layers)
            and "cache" in self._forward_parameters
            and config.model_type not in _RECURRENT_ARCHITECTURES
        )
        self._cached_tokens: Tokens = ()

    @torch.no_grad()
    def compute_log_likelihoods(self, prompt: Tokens, suffixes: Sequence[Tokens]) -> list[float]:
        """Return the log-likelihood of each suffix, in nats, encoding `prompt` once for all."""
        width, cache = max(map(len, suffixes)), None
        if self._can_reuse_cache and len(prompt) > 1:
            self._fill_cache(prompt[:-1])
            cache, prompt = copy.deepcopy(self._cache), prompt[-1:]
            cache.batch_repeat_interleave(len(suffixes))
        # Under causal attention, padding on the right does not affect the suffix.
        targets = self._to_tensor([suffix + (0,) * (width - len(suffix)) for suffix in suffixes])
        input_ids = torch.cat([self._to_tensor([prompt] * len(suffixes)), targets[:, :-1]], dim=1)
        logits = self._compute_logits(input_ids, width, cache).float()
        rows = logits.log_softmax(-1).gather(-1, targets[..., None])[..., 0].tolist()
        return [sum(row[: len(suffix)]) for row, suffix in zip(rows, suffixes, strict=True)]

    @torch.no_grad()
    def generate_text(self, prompt: Tokens, max_tokens: int, on_token: Callable[[], None]) -> str:
        """Generate text by greedy decoding, calling `on_token`, which can raise to cancel it."""

        def report_token(input_ids: Tensor, scores: Tensor) -> Tensor:
            """Call `on_token` as a logits processor, and return `scores` unchanged."""
            on_token()
            return scores

        input_ids = self._to_tensor([prompt])
        output_ids = self.network.generate(
            input_ids,
            attention_mask=torch.ones_like(input_ids),
            max_new_tokens=max_tokens,
            do_sample=False,
            logits_processor=[report_token],
        )
        return str(self.tokenizer.decode(output_ids[0, len(prompt) :], skip_special_tokens=True))

    def _fill_cache(self, tokens: Tokens) -> None:
        """Update the key-value cache to hold `tokens`, reusing the prefix that it already holds."""
        prefix_length = get_prefix_length([self._cached_tokens, tokens])
        if prefix_length < len(self._cached_tokens):
            self._cache.crop(prefix_length - len(self._cached_tokens))
        if prefix_length < len(tokens):
            self._compute_logits(self._to_tensor([tokens[prefix_length:]]), 1, self._cache)
        self._cached_tokens = tokens

    def _compute_logits(self, input_ids: Tensor, width: int, cache: DynamicCache | None) -> Tensor:
        """Return the logits of the last `width` positions."""
        options: dict[str, Any] = {"use_cache": False}
        row_count, length = input_ids.shape
        if cache is not None:
            options, length = {"cache": cache, "use_cache": True}, length + cache.get_seq_length()
        if "logits_to_keep" in self._forward_parameters:
            options["logits_to_keep"] = width
        mask = input_ids.new_ones((row_count, length))
        logits: Tensor = self.network(input_ids=input_ids, attention_mask=mask, **options).logits
        return logits[:, -width:]

    def _to_tensor(self, rows: Sequence[Tokens]) -> Tensor:
        """Convert rows of token ids to an int64 tensor on the model's device."""
        return torch.tensor(rows, dtype=torch.long, device=self.device)
