"""Reading a pre-trained BERT-type encoder into our own layers, so a bundle never needs it again."""

from typing import Any, NamedTuple

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor

from models.algorithms.recformer.config import Shape
from models.core.errors import ConfigError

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


class Backbone(NamedTuple):
    shape: Shape
    embeddings: dict[str, Tensor]
    layers: list[dict[str, Tensor]]
    tokenizer: Tokenizer
    mask_token: int


def load_backbone(name: str) -> Backbone:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"The text encoder {name!r} could not be loaded: {str(error).splitlines()[0]} "
            "Download it on a machine with access to huggingface.co, and point at its folder with "
            "--encoder FOLDER or TANDEM_ENCODER=FOLDER."
        ) from error
    config, weights = model.config, model.state_dict()
    if config.model_type not in _FAMILIES:
        raise ConfigError(
            f"The text encoder {name!r} is of type {config.model_type}. "
            f"Choose one of type {', '.join(_FAMILIES)} with --encoder."
        )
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
