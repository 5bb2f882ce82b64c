"""The solver that scores each option by its log-likelihood under a local causal model."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from string import ascii_uppercase
from typing import Any, override

from evaluation.solvers.base import (
    Examples,
    Problem,
    Solver,
    SolverContext,
    SolverError,
    SolverOutput,
)
from evaluation.solvers.devices import explain_out_of_memory, select_hardware
from evaluation.solvers.language.causal_model import CausalModel, Tokens, get_prefix_length
from evaluation.solvers.language.prompts import ANSWER_PREFIX, Message, PromptBuilder
from evaluation.solvers.language.settings import LikelihoodSettings
from evaluation.solvers.pretrained import get_model_revision

_MEMORY_ADVICE = "Lower shots or max_tokens, choose a smaller model, or set device=cpu."


class LikelihoodSolver(Solver):
    """A local causal model, which `fit` loads."""

    def __init__(self, model: str, settings: LikelihoodSettings) -> None:
        self.model_name, self.settings = model, settings
        self.prompts = PromptBuilder(settings, use_letters=settings.target == "letter")
        self._metadata: dict[str, Any] = {
            "model": model,
            "target": settings.target,
            "length_normalisation": settings.normalisation,
            "prompts_with_fewer_shots": 0,
            "prompts_cut": 0,
        }

    @override
    def fit(self, train: Examples, validation: Examples, context: SolverContext) -> None:
        """Load the language model and store `train` as few-shot examples; nothing is trained."""
        settings = self.settings
        self.prompts.set_shot_pool(train, context.seed)
        with explain_out_of_memory(_MEMORY_ADVICE):
            hardware = select_hardware(
                settings.device, settings.mixed_precision, context.log_warning
            )
            self.model = model = CausalModel(self.model_name, hardware)
        if settings.reasoning and settings.max_tokens > model.window_size // 2:
            raise SolverError(
                f"max_tokens={settings.max_tokens} is over half the context window of "
                f"{self.model_name}. Lower max_tokens to {model.window_size // 2} or less."
            )
        self._uses_template = settings.chat_template and bool(model.tokenizer.chat_template)
        self._metadata["revision"] = get_model_revision(self.model_name)
        self._metadata |= {"chat_template": self._uses_template, **hardware.get_metadata()}

    @override
    def score(self, problems: Sequence[Problem], context: SolverContext) -> Iterator[SolverOutput]:
        """Yield the log-likelihoods of each problem's choices, after optional model reasoning."""
        for index, problem in enumerate(problems):
            report_progress = partial(context.report_progress, "score", index, len(problems))
            report_progress()
            options: Sequence[str] = problem.choices
            if self.prompts.use_letters:
                options = ascii_uppercase[: len(options)]
            prompt, reasoning = self._build_prompt(problem, options), ""
            with explain_out_of_memory(_MEMORY_ADVICE):
                if self.settings.reasoning:
                    reasoning = self._generate_reasoning(prompt, context, report_progress)
                    # The model's final answer is removed, and each option is scored instead.
                    prompt += reasoning.rsplit(ANSWER_PREFIX, 1)[0].strip() + "\n"
                scores = self._score_options(prompt + ANSWER_PREFIX, options)
            if index + 1 == len(problems):
                context.report_progress("score", len(problems), len(problems))
            yield SolverOutput(scores, reasoning)

    @override
    def get_metadata(self) -> dict[str, Any]:
        """Return the model, hardware, prompt statistics and few-shot example ids of the run."""
        return {**self._metadata, "shot_ids": sorted(self.prompts.used_shot_ids)}

    def _build_prompt(self, problem: Problem, options: Sequence[str]) -> str:
        """Return the prompt with as many few-shot examples as fit in the context window."""
        reserved = self.settings.max_tokens if self.settings.reasoning else 0
        reserved += max(len(self._encode_text(f"\n{ANSWER_PREFIX}{text}")) for text in options)
        shots = self.prompts.select_shots(problem)
        for dropped_count in range(len(shots) + 1):
            prompt = self._render_chat(self.prompts.build_messages(problem, shots[dropped_count:]))
            if len(self._encode_text(prompt)) <= self.model.window_size - reserved:
                break
        else:
            self._metadata["prompts_cut"] += 1
        self._metadata["prompts_with_fewer_shots"] += dropped_count > 0
        return prompt

    def _render_chat(self, messages: list[Message]) -> str:
        """Render chat messages as one prompt, with the model's chat template or as plain text."""
        if not self._uses_template:
            separators = {"user": "\n", "assistant": "\n\n"}
            return "".join(message["content"] + separators[message["role"]] for message in messages)
        try:
            prompt: str = self.model.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise SolverError(
                f"The chat template of {self.model_name} fails ({error}). Set chat_template=false."
            ) from error
        return prompt

    def _encode_text(self, text: str) -> Tokens:
        """Tokenize `text`, adding special tokens only if no chat template is used."""
        add_special = not self._uses_template  # A chat template includes the start token.
        return tuple(
            self.model.tokenizer.encode(text, add_special_tokens=add_special, verbose=False)
        )

    def _generate_reasoning(
        self, prompt: str, context: SolverContext, on_token: Callable[[], None]
    ) -> str:
        """Generate and save the reasoning for `prompt`, unless an earlier attempt saved it."""
        max_tokens = self.settings.max_tokens
        identity = repr((self._metadata["revision"], max_tokens, prompt))
        cache_key = f"reasoning-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
        if (saved := context.load_bytes(cache_key)) is not None:
            return saved.decode(errors="replace")
        tokens = self._encode_text(prompt)[max_tokens - self.model.window_size :]
        text = self.model.generate_text(tokens, max_tokens, on_token).replace("\0", "\ufffd")
        context.save_bytes(cache_key, text.encode())
        return text

    def _score_options(self, prompt: str, options: Sequence[str]) -> tuple[float, ...]:
        """Return each option's log-likelihood after `prompt`, length-normalized as configured."""
        # An option's first character can merge with the prompt's last into one token. So each
        # text is tokenised whole, and scored from the end of the common prefix.
        rows = [self._encode_text(prompt + option) for option in options]
        start = min(get_prefix_length([self._encode_text(prompt), *rows]), min(map(len, rows)) - 1)
        suffixes = [tokens[start:][: self.model.window_size - 1] for tokens in rows]
        prefix = rows[0][:start][max(map(len, suffixes)) - self.model.window_size :]

        # Options with identical tokens share one forward pass and one length, so they tie exactly.
        lengths: dict[Tokens, int] = {}
        for option, suffix in zip(options, suffixes, strict=True):
            sizes = {"token": len(suffix), "character": len(option), "byte": len(option.encode())}
            lengths[suffix] = max(sizes.get(self.settings.normalisation, 1), lengths.get(suffix, 1))
        totals = self.model.compute_log_likelihoods(prefix, list(lengths))
        if not math.isfinite(sum(totals)):
            raise SolverError(f"The model's output is {sum(totals)}. Set mixed_precision=false.")
        totals_by_suffix = dict(zip(lengths, totals, strict=True))
        return tuple(totals_by_suffix[suffix] / lengths[suffix] for suffix in suffixes)
