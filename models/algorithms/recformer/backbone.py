"""Reading a pre-trained BERT-type encoder into our own layers, so a bundle never needs it again."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor

from models.algorithms.recformer.config import Shape
from models.core.errors import ConfigError

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_BERT_NAMES = {
    "project": [f"attention.self.{part}" for part in ("query", "key", "value")],
    "mix": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "feed_forward.0": ["intermediate.dense"],
    "feed_forward.2": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}
_DISTILBERT_NAMES = {
    "project": [f"attention.{part}_lin" for part in "qkv"],
    "mix": ["attention.out_lin"],
    "attention_norm": ["sa_layer_norm"],
    "feed_forward.0": ["ffn.lin1"],
    "feed_forward.2": ["ffn.lin2"],
    "output_norm": ["output_layer_norm"],
}
_FAMILIES = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert"), ("encoder", _BERT_NAMES)),
    "distilbert": ("transformer", _DISTILBERT_NAMES),
}
_GELU = ("gelu", "gelu_new", "gelu_fast", "gelu_python", "gelu_pytorch_tanh")  # within 0.001


class Backbone(NamedTuple):
    """An encoder's sizes, its weights under our layers' names, and its tokenizer."""

    shape: Shape
    embeddings: dict[str, Tensor]
    layers: list[dict[str, Tensor]]
    tokenizer: Tokenizer
    mask_token: int


def load_backbone(name: str) -> Backbone:
    """Read an encoder by its name or folder. One that would be read wrongly is refused by cause."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # The library raises many unrelated types for a damaged file or a missing package.
    try:
        model, loading = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
    except Exception as error:
        raise _unavailable(name, error) from error
    if fault := _model_fault(model.config, loading["missing_keys"]):
        raise _unusable(name, fault)
    try:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    except Exception as error:
        raise _unusable(name, f"its tokenizer cannot be loaded ({_first_line(error)})") from error
    if fault := _tokenizer_fault(tokenizer, model.config.vocab_size):
        raise _unusable(name, fault)
    return _converted(model, tokenizer)


def load_vocabulary(name: str) -> dict[str, int]:
    """An encoder's tokens, without fetching its weights."""
    try:
        return dict(transformers.AutoTokenizer.from_pretrained(name).get_vocab())
    except Exception as error:
        raise _unavailable(name, error) from error


def _unavailable(name: str, error: Exception) -> ConfigError:
    return ConfigError(
        f"The text encoder {name!r} could not be loaded: {_first_line(error)} "
        "Download it on a machine with access to huggingface.co, and point at its folder with "
        "--encoder FOLDER or TANDEM_ENCODER=FOLDER."
    )


def _model_fault(config: Any, missing_weights: Iterable[str]) -> str | None:
    if config.model_type not in _FAMILIES:
        return f"it is of type {config.model_type}, and Tandem reads {', '.join(_FAMILIES)}"
    activation = getattr(config, "hidden_act", None) or config.activation
    if activation not in _GELU:
        return f"its activation is {activation}, and Tandem's layers use gelu"
    if (positions := getattr(config, "position_embedding_type", "absolute")) != "absolute":
        return f"its position embeddings are {positions}, and Tandem's layers use absolute ones"
    if getattr(config, "is_decoder", False):
        return "it is a decoder, and Tandem's layers attend in both directions"
    # The library fills missing weights at random. The pooler is never read.
    if missing := sorted(key for key in missing_weights if not key.startswith("pooler.")):
        return f"its files lack {len(missing)} of its weights, such as {missing[0]}"
    return None


def _tokenizer_fault(tokenizer: Any, vocabulary: int) -> str | None:
    if not hasattr(tokenizer, "backend_tokenizer"):
        kind = type(tokenizer).__name__
        return f"its tokenizer ({kind}) has no tokenizer.json form, which serving needs"
    # Without its files the library makes a tokenizer of the special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        return "it has no tokenizer files (tokenizer.json or vocab.txt)"
    if len(tokenizer) > vocabulary:
        return f"its tokenizer has {len(tokenizer):,} tokens, and its weights only {vocabulary:,}"
    if tokenizer.mask_token_id is None or len(tokenizer("")["input_ids"]) != 2:
        return "its tokenizer lacks a mask token, or the tokens that start and end a text"
    return None


def _unusable(name: str, fault: str) -> ConfigError:
    return ConfigError(
        f"The text encoder {name!r} cannot be used: {fault}. Choose another with --encoder; "
        f"{MULTILINGUAL} reads most languages."
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _converted(model: Any, tokenizer: Any) -> Backbone:
    config, weights = model.config, model.state_dict()
    stack, names = _FAMILIES[config.model_type]
    layers = [
        {
            f"{ours}.{kind}": torch.cat([weights[f"{stack}.layer.{i}.{n}.{kind}"] for n in theirs])
            for ours, theirs in names.items()
            for kind in ("weight", "bias")
        }
        for i in range(config.num_hidden_layers)
    ]
    # The RoBERTa family counts positions from after its padding index.
    first = getattr(model.embeddings, "padding_idx", -1) + 1
    positions = weights["embeddings.position_embeddings.weight"][first:]
    segments = weights.get("embeddings.token_type_embeddings.weight", torch.zeros(1))
    embeddings = {
        "words.weight": weights["embeddings.word_embeddings.weight"],
        "positions.weight": positions + segments[0],
        "norm.weight": weights["embeddings.LayerNorm.weight"],
        "norm.bias": weights["embeddings.LayerNorm.bias"],
    }
    shape = Shape(
        vocabulary=len(embeddings["words.weight"]),
        positions=len(positions),
        width=config.hidden_size,
        heads=config.num_attention_heads,
        inner=len(layers[0]["feed_forward.0.bias"]),
        layers=len(layers),
        norm_epsilon=getattr(config, "layer_norm_eps", 1e-12),
    )
    return Backbone(shape, embeddings, layers, tokenizer.backend_tokenizer, tokenizer.mask_token_id)
