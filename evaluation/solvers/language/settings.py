"""Settings of the language-model solvers."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from riddles.text import gettext_noop


class PromptSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    shots: int = Field(
        default=0,
        ge=0,
        le=32,
        description=gettext_noop(
            "Solved riddles to show first, drawn from the training split by the seed."
        ),
    )
    reasoning: bool = Field(
        default=False,
        description=gettext_noop("Have the model reason before it answers, and keep the text."),
    )
    components: bool = Field(
        default=False, description=gettext_noop("Add the components of each one-character option.")
    )
    glosses: bool = Field(
        default=False,
        description=gettext_noop("Add the dictionary's English glosses of each option."),
    )


class LikelihoodSettings(PromptSettings):
    target: Literal["text", "letter"] = Field(
        default="text",
        description=gettext_noop(
            "text scores each option's own words, with no list of options in the prompt; "
            "letter lists the options and scores their letters."
        ),
    )
    normalisation: Literal["none", "token", "character", "byte"] = Field(
        default="character",
        description=gettext_noop(
            "The length by which a log-likelihood is divided. Bytes are UTF-8."
        ),
    )
    chat_template: bool = Field(
        default=True, description=gettext_noop("Use the model's chat template, if it has one.")
    )
    max_tokens: int = Field(
        default=256,
        ge=1,
        le=4096,
        description=gettext_noop("Most tokens of reasoning for one riddle."),
    )
    device: Literal["auto", "cuda", "mps", "cpu"] = Field(
        default="auto",
        description=gettext_noop("auto takes CUDA, MPS or the CPU, whichever is there."),
    )
    mixed_precision: bool = Field(
        default=True,
        description=gettext_noop("Run in 16 bits where the hardware has instructions for it."),
    )


class ChatSettings(PromptSettings):
    max_tokens: int = Field(
        default=1024,
        ge=1,
        le=32768,
        description=gettext_noop("Most tokens in a reply, thinking included."),
    )
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = Field(
        default="max_tokens",
        description=gettext_noop("The name under which the endpoint takes that limit."),
    )
    temperature: float | None = Field(
        default=0.0,
        ge=0,
        le=2,
        description=gettext_noop("Sampling temperature; null leaves it to the endpoint."),
    )
    concurrency: int = Field(
        default=4, ge=1, le=64, description=gettext_noop("Requests in flight at once.")
    )
    retries: int = Field(
        default=5,
        ge=0,
        le=10,
        description=gettext_noop(
            "Further tries, with backoff, after a rate limit, server error or timeout."
        ),
    )
    timeout: float = Field(
        default=120, ge=0.1, le=900, description=gettext_noop("Seconds to wait for a reply.")
    )
