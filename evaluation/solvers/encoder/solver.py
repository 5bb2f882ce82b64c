"""The solver that fine-tunes an encoder on the training split."""

from collections.abc import Iterator, Sequence
from typing import Any, override

import torch
from transformers import MODEL_FOR_MULTIPLE_CHOICE_MAPPING, AutoModelForMultipleChoice

from evaluation.solvers import pretrained
from evaluation.solvers.base import (
    Examples,
    Problem,
    Solver,
    SolverContext,
    SolverError,
    SolverOutput,
)
from evaluation.solvers.devices import Hardware, explain_out_of_memory, select_hardware
from evaluation.solvers.encoder.inference import score_riddles
from evaluation.solvers.encoder.model import PackedScorer, PaddedScorer, get_first_position
from evaluation.solvers.encoder.settings import DEFAULT_MODEL, EncoderSettings
from evaluation.solvers.encoder.token_table import TokenTable
from evaluation.solvers.encoder.tokenization import RiddleTokenizer
from evaluation.solvers.encoder.trainer import EncodedSplit, EncoderTrainer, seed_torch

_MEMORY_ADVICE = "Lower max_length, choose a smaller model, or set device=cpu."
_HEAD_NAMES = ("classifier", "pooler", "sequence_summary", "logits_proj", "head.")
_PACKED_ARCHITECTURES = ("bert", "albert", "roberta", "xlm-roberta")


class EncoderSolver(Solver):
    """A fine-tuned encoder. `fit` loads the model; `hardware` overrides the device settings."""

    def __init__(
        self, model: str, settings: EncoderSettings, hardware: Hardware | None = None
    ) -> None:
        self.model, self.settings, self._hardware = model, settings, hardware
        self.metadata: dict[str, Any] = {"model": model}

    @override
    def fit(self, train: Examples, validation: Examples, context: SolverContext) -> None:
        """Load the pretrained encoder and fine-tune it, keeping the best epoch on `validation`."""
        if not train:
            raise SolverError(
                "An encoder needs training riddles, and there are none. "
                "Choose a release, or riddle types, with a training split."
            )
        with explain_out_of_memory(_MEMORY_ADVICE):
            self.load_model(context)
            # Sorted, so that only the seed determines the order of training.
            train = sorted(train, key=lambda example: example.problem.id)
            trainer = self.build_trainer(train, validation, context)
            self.metadata |= self.scorer.hardware.get_metadata() | trainer.run_training()

    @override
    def score(self, problems: Sequence[Problem], context: SolverContext) -> Iterator[SolverOutput]:
        """Yield the fine-tuned encoder's logits for the choices of each problem."""
        with explain_out_of_memory(_MEMORY_ADVICE):
            scores = score_riddles(
                self.scorer,
                self.build_table(problems),
                self.settings.tokens_per_pass,
                lambda done: context.report_progress("score", done, len(problems)),
            )
        yield from map(SolverOutput, scores)

    @override
    def get_metadata(self) -> dict[str, Any]:
        """Return the model, tokenizer, hardware and training details for the run's record."""
        return dict(self.metadata)

    def load_model(self, context: SolverContext) -> None:
        """Load the tokenizer and pretrained encoder, and add an untrained choice-scoring layer."""
        settings = self.settings
        hardware = self._hardware or select_hardware(
            settings.device, settings.mixed_precision, context.log_warning
        )
        config = pretrained.load_config(self.model)
        self._validate_architecture(config)
        tokenizer = pretrained.load_tokenizer(self.model, config)
        if len(tokenizer) > config.vocab_size:
            raise SolverError(
                f"The tokenizer of {self.model} has more tokens ({len(tokenizer)}) than vocab_size="
                f"{config.vocab_size}. Put the matching tokenizer's files beside the weights."
            )
        seed_torch(context.seed, "head")
        model = pretrained.load_weights(
            AutoModelForMultipleChoice, self.model, torch.float32, *_HEAD_NAMES
        )
        is_joint = settings.form != "pair" and _can_pack(config)
        scorer_class = PackedScorer if _can_pack(config) else PaddedScorer
        self.scorer = scorer_class(model, hardware, is_joint)

        max_length = settings.max_length
        if (position_count := getattr(config, "max_position_embeddings", 0)) > 0:
            max_length = min(max_length, position_count - get_first_position(config))
        self.tokenizer = RiddleTokenizer(tokenizer, max_length, settings.unknown == "spell")
        self.metadata |= {
            "revision": pretrained.get_model_revision(self.model),
            "architecture": config.model_type,
            "tokenizer": type(tokenizer).__name__,
            "form": "joint" if is_joint else "pair",
            "unknown": settings.unknown,
            "max_length": max_length,
        }

    def build_table(self, problems: Sequence[Problem]) -> TokenTable:
        """Tokenize `problems`, and return their tokens as one table on the model's device."""
        return self.scorer.build_table(self.tokenizer.encode_problems(problems))

    def build_trainer(
        self, train: Examples, validation: Examples, context: SolverContext
    ) -> EncoderTrainer:
        """Tokenize the training and validation examples, and return a trainer for them."""
        splits = self._encode_split(train), self._encode_split(validation)
        revision = self.metadata["revision"]
        return EncoderTrainer(self.scorer, self.settings, *splits, context, revision)

    def _encode_split(self, examples: Examples) -> EncodedSplit:
        """Tokenize the examples of a dataset split, and return their tokens and labels."""
        riddles = self.tokenizer.encode_problems([example.problem for example in examples])
        return EncodedSplit(riddles, [example.label for example in examples])

    def _validate_architecture(self, config: Any) -> None:
        """Raise `SolverError` if the model's architecture cannot score multiple-choice items.

        Also raise if `form=joint` (all choices in one sequence) is set but unsupported.
        """
        if type(config) not in MODEL_FOR_MULTIPLE_CHOICE_MAPPING:
            raise SolverError(
                f"{self.model} is a {config.model_type} model, not an encoder for multiple choice. "
                f"Choose one such as {DEFAULT_MODEL}, or use a language-model solver."
            )
        if self.settings.form == "joint" and not _can_pack(config):
            raise SolverError(
                f"form=joint needs one of {', '.join(_PACKED_ARCHITECTURES)} with absolute "
                f"positions, and {self.model} is not one. Set form=pair."
            )


def _can_pack(config: Any) -> bool:
    """Return whether the model's architecture supports packing several sequences in one row."""
    return (
        config.model_type in _PACKED_ARCHITECTURES
        and not getattr(config, "is_decoder", False)
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
    )
