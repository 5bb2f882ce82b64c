"""Encoder settings, and presets for the paper's five baselines."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from riddles.text import gettext_noop

DEFAULT_MODEL = "google-bert/bert-base-chinese"


class EncoderSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    form: Literal["auto", "joint", "pair"] = Field(
        default="auto",
        description=gettext_noop(
            "joint reads the question once for all options; pair reads it with each, "
            "as the paper does; auto is joint where the architecture allows it."
        ),
    )
    unknown: Literal["spell", "keep"] = Field(
        default="spell",
        description=gettext_noop(
            "spell writes out the components of characters that the model cannot read; "
            "keep leaves them as [UNK], as the paper does."
        ),
    )
    epochs: int = Field(
        default=3, ge=1, le=100, description=gettext_noop("Passes over the training split.")
    )
    learning_rate: float = Field(
        default=5e-5,
        ge=1e-8,
        le=1e-2,
        description=gettext_noop("AdamW's peak rate; it falls linearly to 0."),
    )
    warmup: float = Field(
        default=0.1,
        ge=0,
        le=0.5,
        description=gettext_noop("The share of steps over which the rate rises."),
    )
    weight_decay: float = Field(
        default=0.01,
        ge=0,
        le=1,
        description=gettext_noop("AdamW's weight decay, on matrices only."),
    )
    batch_size: int = Field(
        default=16, ge=1, le=512, description=gettext_noop("Riddles in a training step.")
    )
    max_length: int = Field(
        default=128,
        ge=8,
        le=512,
        description=gettext_noop("Most tokens in a question with one option."),
    )
    tokens_per_pass: int = Field(
        default=4096,
        ge=64,
        le=65536,
        description=gettext_noop(
            "Most tokens in memory at once. A larger batch is split and its gradients "
            "are summed, so lowering this saves memory and keeps the batch size."
        ),
    )
    device: Literal["auto", "cuda", "mps", "cpu"] = Field(
        default="auto",
        description=gettext_noop("auto takes CUDA, MPS or the CPU, whichever is there."),
    )
    mixed_precision: bool = Field(
        default=True,
        description=gettext_noop("Train in 16 bits where the hardware has instructions for it."),
    )


class Preset(NamedTuple):
    model: str
    settings: EncoderSettings


def _build_preset(model: str, learning_rate: float = 5e-5, batch_size: int = 16) -> Preset:
    """Pair `model` with the fine-tuning settings of the baselines in the benchmark's paper."""
    # The paper states no warm-up or decay, so these take the Trainer's defaults.
    settings = EncoderSettings(
        form="pair",
        unknown="keep",
        epochs=20,
        learning_rate=learning_rate,
        batch_size=batch_size,
        max_length=128,
        warmup=0,
        weight_decay=0,
    )
    return Preset(model, settings)


PRESETS: dict[str, Preset] = {
    preset.model.partition("/")[2]: preset
    for preset in (
        _build_preset(DEFAULT_MODEL),
        _build_preset("hfl/chinese-macbert-base"),
        _build_preset("hfl/chinese-bert-wwm-ext"),
        _build_preset("uer/albert-base-chinese-cluecorpussmall"),
        _build_preset("hfl/chinese-roberta-wwm-ext-large", learning_rate=3e-5, batch_size=8),
    )
}
