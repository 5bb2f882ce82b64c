"""Timing of the Trainer, with the library's multiple-choice model, collator and samplers.

It keeps its fast defaults (fused AdamW, SDPA attention), never saves, and skips its per-step check
for NaN. Tokenization, set-up and warm-up are not timed. Nor is the collation of training batches,
which data loader workers could hide.
"""

import copy
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import Any, override

import torch
from transformers import (
    AutoModelForMultipleChoice,
    DataCollatorForMultipleChoice,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from benchmarks.train.dataset import Splits, split_into_full_batches
from benchmarks.train.timer import Timing, read_clock
from evaluation.solvers.base import Example, Examples
from evaluation.solvers.devices import Hardware
from evaluation.solvers.encoder.tokenization import format_question
from evaluation.solvers.pretrained import load_config, load_tokenizer

MAX_LENGTH = 128
BATCH_SIZE = 16
PREDICT_BATCH_SIZE = TrainingArguments.per_device_eval_batch_size
_JOB_PREDICT_BATCH_SIZE = 128

type Batch = tuple[Example, ...]


class _StepTimer(TrainerCallback):
    """A record of the time after step `first_step` and after the last step."""

    def __init__(self, device: torch.device, first_step: int) -> None:
        self.device, self.first_step = device, first_step
        self.times: list[float] = []

    @override
    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.global_step in (self.first_step, state.max_steps):
            self.times.append(read_clock(self.device))


class TrainerRunner:
    def __init__(self, model: str, hardware: Hardware, output_directory: Path) -> None:
        self.model, self.hardware, self.output_directory = model, hardware, output_directory
        self.tokenizer = load_tokenizer(model, load_config(model))
        self._features: dict[str, dict[str, Any]] = {}

    def get_features(self, example: Example) -> dict[str, Any]:
        problem = example.problem
        if problem.id not in self._features:
            questions = [format_question(problem)] * len(problem.choices)
            encoded = self.tokenizer(
                questions, list(problem.choices), truncation=True, max_length=MAX_LENGTH
            )
            self._features[problem.id] = {**encoded, "label": example.label}
        return self._features[problem.id]

    def get_lengths(self, examples: Examples) -> list[int]:
        return [len(ids) for example in examples for ids in self.get_features(example)["input_ids"]]

    def group_by_length(self, examples: Examples, seed: int) -> list[Batch]:
        """Return the batches of train_sampling_strategy="group_by_length" for a whole split.

        The Trainer itself would group a small sample poorly, and would take the number
        of choices for the length.
        """
        lengths = [max(self.get_lengths([example])) for example in examples]
        generator = torch.Generator().manual_seed(seed)
        order = LengthGroupedSampler(BATCH_SIZE, lengths=lengths, generator=generator)
        return split_into_full_batches([examples[index] for index in order], BATCH_SIZE)

    def time_training(
        self,
        batches: Sequence[Batch],
        warmup_epochs: int,
        pad_to_max: bool = False,
        compile_mode: str | None = None,
    ) -> Timing:
        """Time one epoch over `batches`, after one step and `warmup_epochs` epochs."""
        # A whole batch padded to 128 needs about 10 GB, and is no faster on a CPU.
        is_cpu = self.hardware.device.type == "cpu"
        part_count = 4 if pad_to_max and is_cpu else 1
        parts = [part for batch in batches for part in batched(batch, BATCH_SIZE // part_count)]
        first_part = parts[0][:1] if is_cpu else parts[0]
        collate = self._build_collator(pad_to_max)
        first_input, *inputs = (
            collate(list(map(self.get_features, part))) for part in (first_part, *parts)
        )
        timer = _StepTimer(self.hardware.device, 1 + warmup_epochs * len(batches))
        torch.compiler.reset()
        trainer = self._build_trainer(
            [first_input] * part_count + inputs * (warmup_epochs + 1),
            gradient_accumulation_steps=part_count,
            num_train_epochs=1,
            torch_compile_mode=compile_mode,
        )
        trainer.add_callback(timer)
        start = read_clock(self.hardware.device)
        trainer.train()
        return Timing(timer.times[-1] - timer.times[0], timer.times[0] - start)

    def time_scoring(
        self, model: Any, examples: Examples, batch_size: int, sort: bool
    ) -> tuple[float, torch.Tensor]:
        """Return the seconds and the logits, in the solver's scoring precision."""
        arguments = self._build_arguments(
            self.hardware.scoring_dtype, per_device_eval_batch_size=batch_size
        )
        # A copy, because the Trainer wraps the forward method in autocast.
        trainer = Trainer(copy.deepcopy(model), arguments, data_collator=self._build_collator())
        order = self._sort_by_length(examples) if sort else list(range(len(examples)))
        dataset: Any = [self.get_features(examples[index]) for index in order]
        trainer.predict(dataset[:1] if self.hardware.device.type == "cpu" else dataset)
        start = read_clock(self.hardware.device)
        logits = trainer.predict(dataset).predictions
        seconds = read_clock(self.hardware.device) - start
        return seconds, torch.tensor(logits)[torch.tensor(order).argsort()]

    def time_job(self, job: Splits, epochs: int) -> float:
        """Return the seconds to load, tokenise, train, validate after each epoch, and score."""
        start = read_clock(self.hardware.device)
        self._features.clear()
        collate = self._build_collator()

        def collate_sorted(examples: Examples) -> Any:
            return [
                collate([self.get_features(examples[index]) for index in indices])
                for indices in batched(self._sort_by_length(examples), _JOB_PREDICT_BATCH_SIZE)
            ]

        inputs = [
            collate(list(map(self.get_features, batch)))
            for batch in self.group_by_length(job.train, 0)
        ]
        trainer = self._build_trainer(
            inputs, collate_sorted(job.validation), num_train_epochs=epochs
        )
        trainer.train()
        trainer.predict(collate_sorted(job.test))
        return read_clock(self.hardware.device) - start

    def _sort_by_length(self, examples: Examples) -> list[int]:
        lengths = [max(self.get_lengths([example])) for example in examples]
        return sorted(range(len(examples)), key=lengths.__getitem__)

    def _build_trainer(
        self, train_inputs: Any, validation_inputs: Any = None, **options: Any
    ) -> Trainer:
        """Build a Trainer whose dataset items are collated batches."""
        arguments = self._build_arguments(
            self.hardware.dtype,
            per_device_train_batch_size=1,
            per_device_eval_batch_size=1,
            eval_strategy="epoch" if validation_inputs else "no",
            train_sampling_strategy="sequential",
            remove_unused_columns=False,
            logging_nan_inf_filter=False,
            **options,
        )
        return Trainer(
            AutoModelForMultipleChoice.from_pretrained(
                self.model, dtype=torch.float32, use_kernels=False
            ),
            arguments,
            data_collator=lambda items: dict(items[0]),
            train_dataset=train_inputs,
            eval_dataset=validation_inputs,
        )

    @torch.no_grad()
    def compute_padded_logits(self, model: Any, examples: Examples) -> torch.Tensor:
        inputs = self._build_collator(pad_to_max=True)(
            [self.get_features(example) for example in examples]
        )
        logits: torch.Tensor = model.eval()(
            **{name: rows.to(model.device) for name, rows in inputs.items()}
        ).logits
        return logits.cpu()

    def _build_collator(self, pad_to_max: bool = False) -> Any:
        if pad_to_max:
            return DataCollatorForMultipleChoice(self.tokenizer, "max_length", MAX_LENGTH)
        return DataCollatorForMultipleChoice(self.tokenizer)

    def _build_arguments(self, dtype: torch.dtype, **options: Any) -> TrainingArguments:
        arguments = TrainingArguments(
            str(self.output_directory),
            use_cpu=self.hardware.device.type == "cpu",
            bf16=dtype == torch.bfloat16,
            fp16=dtype == torch.float16,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **options,
        )
        if arguments.n_gpu > 1:
            arguments._n_gpu = 1  # one device for both sides
        return arguments
