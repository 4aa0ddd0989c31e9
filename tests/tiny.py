"""A text encoder and settings small enough to train in seconds."""

import re
import string

import torch
from rich.console import Console
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

from models.nn.run import Run
from models.training.settings import default_settings

SPECIAL = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}


def write_encoder(folder, texts):
    """A real BERT with random weights, which knows the words of the given texts."""
    words = sorted({word for text in texts for word in re.findall(r"\w+", text.lower())})
    letters = string.ascii_lowercase + string.digits
    pieces = dict.fromkeys([*SPECIAL.values(), *letters, *(f"##{c}" for c in letters), *words])
    tokenizer = Tokenizer(models.WordPiece({p: i for i, p in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **SPECIAL).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(pieces),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
    )
    BertModel(config).save_pretrained(folder)
    return folder


def tiny_changes(encoder):
    one_epoch = {"epochs": 1}
    return {
        "recformer": {
            "encoder": str(encoder),
            "width": 32,
            "epoch_steps": 2,
            "pretraining": one_epoch,
            "stage_one": one_epoch,
            "stage_two": one_epoch,
        },
        "eager": {
            "width": 16,
            "inner": 32,
            "dropout": 0.1,
            "behavior": {"epochs": 3, "learning_rate": 0.02},
            "generation": {"epochs": 2, "learning_rate": 0.01},
            "refit": one_epoch,
        },
    }


def tiny_settings(encoder):
    return default_settings().changed(tiny_changes(encoder))


def quiet_run(**fields):
    return Run(console=Console(quiet=True), **fields)
