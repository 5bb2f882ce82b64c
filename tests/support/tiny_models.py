"""Tiny random checkpoints with their tokenizers, written to a directory with no download.

Each function returns the directory as a string, which a solver takes as its model.
"""

import string
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CHARACTERS = (
    "一二三四五六七八九十百千万个什么不是的了在有人大小上下中左右前后天地日月水火木金土山石田"
    "口目手心女子马牛羊鸟鱼虫草花春夏秋冬东西南北红黄白黑门书车字数打猜谜明林好休最能没，。？"
)
_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CHAT_TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
_TINY_CONFIG = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    # The usual 0.02 leaves a model this small almost independent of its input.
    "initializer_range": 0.2,
}
NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}


def write_encoder(directory, architecture="bert", text="", **config):
    """Write an encoder like the Chinese checkpoints: no multiple-choice head, only a vocab.txt.

    The vocabulary is CHARACTERS, lower-case ASCII and `text`; everything else is [UNK].
    """
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    alphanumerics = string.ascii_lowercase + string.digits
    characters = dict.fromkeys(
        "".join((CHARACTERS + alphanumerics + string.punctuation + text).split())
    )
    vocabulary = [*_SPECIAL_TOKENS, *characters, *(f"##{character}" for character in alphanumerics)]
    (directory / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    settings = {**_TINY_CONFIG, "vocab_size": len(vocabulary), "pad_token_id": 0, **config}
    _write_weights(directory, transformers.AutoModel, architecture, settings)
    return str(directory)


def write_bert(directory, text="", **config):
    return write_encoder(directory, "bert", text, **config)


def write_albert(directory, text="", **config):
    """Write an ALBERT with no tokenizer class, for which AutoTokenizer would give only [UNK]."""
    return write_encoder(directory, "albert", text, embedding_size=16, **config)


def write_causal(directory, architecture="llama", chat_template=CHAT_TEMPLATE, **config):
    """Write a causal model whose tokens are bytes, so that it can encode any text."""
    alphabet = ["</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="</s>", chat_template=chat_template
    )
    tokenizer.save_pretrained(directory)
    settings = {
        **_TINY_CONFIG,
        "vocab_size": len(alphabet),
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "bos_token_id": 0,
        "eos_token_id": 0,
        **config,
    }
    _write_weights(directory, transformers.AutoModelForCausalLM, architecture, settings)
    return str(directory)


def _write_weights(directory, auto_class, architecture, settings):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = auto_class.from_config(transformers.AutoConfig.for_model(architecture, **settings))
    model.save_pretrained(directory)
