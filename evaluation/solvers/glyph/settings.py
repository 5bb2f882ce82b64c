"""Settings of the `glyph` solver."""

from pydantic import BaseModel, ConfigDict, Field

from riddles.text import gettext_noop


class GlyphSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    epochs: int = Field(
        default=4,
        ge=1,
        le=50,
        description=gettext_noop("Training epochs of the first-stage network."),
    )
    review_epochs: int = Field(
        default=12,
        ge=0,
        le=50,
        description=gettext_noop("Training epochs of the reranker."),
    )
    learning_rate: float = Field(
        default=0.01, gt=0, le=0.1, description=gettext_noop("Initial learning rate of Adam.")
    )
    width: int = Field(
        default=48, ge=4, le=128, description=gettext_noop("Hidden units of the network.")
    )
    use_frequency: bool = Field(
        default=True,
        description=gettext_noop(
            "Favour frequent answers: in open ranking, and among choices where that "
            "clearly helps on validation."
        ),
    )
