"""Forward passes of a transformers multiple-choice model, giving one logit for each option."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any, NamedTuple, override

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from evaluation.solvers.devices import Hardware
from evaluation.solvers.encoder.gradients import GradientWriter
from evaluation.solvers.encoder.layout import Layout
from evaluation.solvers.encoder.parameters import FlatParameters
from evaluation.solvers.encoder.token_table import NO_OPTION, PADDING_INDEX, Riddles, TokenTable

_LENGTH_BUCKET = 4  # Sequences in one padded batch differ in length by less than this.
# Without cuDNN, which builds a plan for every new shape.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

type _Linears = tuple[nn.Linear, ...]


def get_first_position(config: Any) -> int:
    """Return the position id of a sequence's first token."""
    return int(config.pad_token_id) + 1 if config.model_type.endswith("roberta") else 0


class Batch(NamedTuple):
    """The inputs of one forward pass. `pack_riddles` gives the first two."""

    token_indices: Tensor  # shape (row_count, width)
    output_indices: Tensor  # shape (output_count,)
    option_ids: Tensor  # the options to score; one that was not packed gets an arbitrary logit


class Scorer(ABC):
    """A model on its device, with its parameters in flat buffers."""

    layout: Layout

    def __init__(
        self, model: Any, hardware: Hardware, is_joint: bool, linear_groups: Sequence[_Linears] = ()
    ) -> None:
        self.model, self.hardware, self.is_joint = model, hardware, is_joint
        self.parameters = FlatParameters(model, linear_groups, hardware.device, hardware.dtype)
        self.gradient_writer = GradientWriter(self.parameters)

    def build_table(self, riddles: Riddles) -> TokenTable:
        """Copy the token ids of all `riddles` to the model's device, for building batches from."""
        pad_token_id = self.model.config.pad_token_id or 0
        return TokenTable(riddles, self.is_joint, pad_token_id, self.hardware.device)

    @abstractmethod
    def compute_logits(self, table: TokenTable, batch: Batch, dtype: torch.dtype) -> Tensor:
        """Return a float32 logit per id in `batch.option_ids`, multiplying matrices in `dtype`."""


class PaddedScorer(Scorer):
    """A scorer for any architecture, in the pair form, that calls the model's forward method."""

    layout = Layout.UNPACKED

    @override
    def compute_logits(self, table: TokenTable, batch: Batch, dtype: torch.dtype) -> Tensor:
        """Return each option's logit, calling the model on padded batches of similar length."""
        token_indices, _, option_ids = batch
        token_ids, token_types, *_, pooled_ids = table.columns[:, token_indices]
        is_token = token_indices != PADDING_INDEX
        inputs = {"input_ids": token_ids, "attention_mask": is_token.long()}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = token_types
        logits, start, device_type = [], 0, self.hardware.device.type
        row_lengths = is_token.sum(1).tolist()  # ascending
        for _, bucket in groupby(row_lengths, lambda length: length // _LENGTH_BUCKET):
            lengths = list(bucket)
            cells = (None, slice(start, start + len(lengths)), slice(max(lengths)))
            bucket_inputs = {name: rows[cells].contiguous() for name, rows in inputs.items()}
            with nullcontext() if dtype == torch.float32 else torch.autocast(device_type, dtype):
                logits.append(self.model(**bucket_inputs).logits.flatten().float())
            start += len(lengths)
        selection: Tensor = (option_ids[..., None] == pooled_ids[:, 0]).float()
        return selection @ torch.cat(logits)


class _Layer(NamedTuple):
    query_key_value: _Linears
    attention_output: nn.Linear
    attention_norm: Callable[[Tensor], Tensor]
    intermediate: nn.Linear
    activation: Callable[[Tensor], Tensor]
    output: nn.Linear
    output_dropout: float
    output_norm: Callable[[Tensor], Tensor]


class PackedScorer(Scorer):
    """A scorer for BERT, ALBERT and RoBERTa that packs several sequences in each row.

    As under autocast, matrix products take `dtype` and the residual stream stays in float32.
    Nothing here synchronizes with the host, so a CUDA graph can capture it.
    """

    def __init__(self, model: Any, hardware: Hardware, is_joint: bool) -> None:
        self._is_albert = model.config.model_type == "albert"
        get_layers = _get_albert_layers if self._is_albert else _get_bert_layers
        self._layers = get_layers(model.base_model.encoder, model.config)
        linear_groups: dict[_Linears, None] = {}  # an ordered set, because ALBERT repeats layers
        for layer in self._layers:
            singletons = (layer.attention_output,), (layer.intermediate,), (layer.output,)
            linear_groups |= dict.fromkeys((layer.query_key_value, *singletons))
        super().__init__(model, hardware, is_joint, list(linear_groups))
        self.layout = Layout.TILED if hardware.device.type == "cuda" else Layout.COMPACT

    @override
    def compute_logits(self, table: TokenTable, batch: Batch, dtype: torch.dtype) -> Tensor:
        """Run the transformer encoder on `batch`, and return a logit per answer option.

        Each input row concatenates several token sequences, which an attention mask separates.
        """
        token_indices, output_indices, option_ids = batch
        columns = table.columns.index_select(1, token_indices.flatten())
        hidden = self._embed_tokens(*columns[:3])
        sequence_ids, token_option_ids = columns[3:5].view(2, *token_indices.shape)
        mask = _build_attention_mask(sequence_ids, token_option_ids, dtype)
        with sdpa_kernel(_ATTENTION_BACKENDS):
            for depth, layer in enumerate(self._layers, 1):
                attended = self._apply_attention(layer, hidden.to(dtype), mask)
                if depth == len(self._layers):  # The other tokens are not needed from here on.
                    attended = attended.index_select(0, output_indices)
                    hidden = hidden.index_select(0, output_indices)
                hidden = self._apply_feed_forward(layer, attended, hidden)

        pooled_ids = columns[5].index_select(0, output_indices)
        pooling = (option_ids.reshape(-1, 1) == pooled_ids).float()
        pooled = (pooling / pooling.sum(1, keepdim=True).clamp(min=1)) @ hidden
        if not self.is_joint:  # The pooler was pretrained on [CLS], which joint options share.
            pooler = self.model.base_model.pooler
            pooled = pooler(pooled).tanh() if self._is_albert else pooler(pooled[:, None])
        logits: Tensor = self.model.classifier(self.model.dropout(pooled))
        return logits.view(option_ids.shape)

    def _embed_tokens(self, token_ids: Tensor, token_types: Tensor, positions: Tensor) -> Tensor:
        """Return the encoder's input: the normalized sum of word, type and position embeddings."""
        base, lookup = self.model.base_model, self.gradient_writer.lookup_embeddings
        modules = base.embeddings
        summed = (
            lookup(modules.word_embeddings, token_ids)
            + lookup(modules.token_type_embeddings, token_types)
            + lookup(modules.position_embeddings, positions + get_first_position(base.config))
        )
        hidden: Tensor = modules.dropout(modules.LayerNorm(summed))
        if self._is_albert:
            hidden = base.encoder.embedding_hidden_mapping_in(hidden)
        return hidden

    def _apply_linears(self, inputs: Tensor, *linears: nn.Linear) -> Tensor:
        """Apply one or more linear layers to `inputs` as a single matrix multiplication."""
        return self.gradient_writer.apply_projection(self.parameters.projections[linears], inputs)

    def _apply_attention(self, layer: _Layer, hidden: Tensor, mask: Tensor) -> Tensor:
        """Return one layer's multi-head self-attention, before its output projection."""
        config = self.model.config
        shape = (len(mask), mask.shape[-1], 3, config.num_attention_heads, -1)
        projected = self._apply_linears(hidden, *layer.query_key_value).view(shape)
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        dropout = config.attention_probs_dropout_prob if self.model.training else 0.0
        attended: Tensor = functional.scaled_dot_product_attention(query, key, value, mask, dropout)
        return attended.transpose(1, 2).reshape(len(hidden), -1)

    def _apply_feed_forward(self, layer: _Layer, attended: Tensor, hidden: Tensor) -> Tensor:
        """Apply a layer's attention output projection, feed-forward block, residuals and norms."""
        dropout, training = self.model.config.hidden_dropout_prob, self.model.training
        update = self._apply_linears(attended, layer.attention_output)
        hidden = layer.attention_norm(hidden + functional.dropout(update, dropout, training))
        update = self._apply_linears(hidden.to(attended.dtype), layer.intermediate)
        update = self._apply_linears(layer.activation(update), layer.output)
        update = functional.dropout(update, layer.output_dropout, training)
        return layer.output_norm(hidden + update)


def _build_attention_mask(sequence_ids: Tensor, option_ids: Tensor, dtype: torch.dtype) -> Tensor:
    """Return an additive attention mask of shape `(row_count, 1, width, width)`.

    A token attends to its sequence's question and to its own option. Padding tokens attend to
    each other, because a fully masked query would give NaN.
    """
    key_option_ids = option_ids[:, None, :]
    is_visible = (sequence_ids[:, :, None] == sequence_ids[:, None, :]) & (
        (key_option_ids == NO_OPTION) | (key_option_ids == option_ids[:, :, None])
    )
    mask = torch.full_like(is_visible, -torch.inf, dtype=dtype)
    return mask.masked_fill_(is_visible, 0)[:, None]


def _get_bert_layers(encoder: Any, config: Any) -> list[_Layer]:
    """Return the submodules of each transformer layer of a BERT or RoBERTa encoder, in order."""
    return [
        _Layer(
            (layer.attention.self.query, layer.attention.self.key, layer.attention.self.value),
            layer.attention.output.dense,
            layer.attention.output.LayerNorm,
            layer.intermediate.dense,
            layer.intermediate.intermediate_act_fn,
            layer.output.dense,
            config.hidden_dropout_prob,
            layer.output.LayerNorm,
        )
        for layer in encoder.layer
    ]


def _get_albert_layers(encoder: Any, config: Any) -> list[_Layer]:
    """Return the layers in order of application: ALBERT repeats each group of layers."""
    depth, groups = config.num_hidden_layers, encoder.albert_layer_groups
    return [
        _Layer(
            (layer.attention.query, layer.attention.key, layer.attention.value),
            layer.attention.dense,
            layer.attention.LayerNorm,
            layer.ffn,
            layer.activation,
            layer.ffn_output,
            0.0,
            layer.full_layer_layer_norm,
        )
        for level in range(depth)
        for layer in groups[level * len(groups) // depth].albert_layers
    ]
