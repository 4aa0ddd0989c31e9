"""Encoders that would be read wrongly are refused, each with its cause."""

import json
import shutil

import pytest
from safetensors.torch import load_file, save_file

from models.algorithms.recformer.backbone import load_backbone
from models.core.errors import ConfigError


@pytest.fixture
def folder(encoder, tmp_path):
    return shutil.copytree(encoder, tmp_path / "encoder")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def drop_weights(folder, part):
    path = folder / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(path).items() if part not in k}, path)


def drop_tokenizer(folder):
    for path in folder.glob("*token*"):
        path.unlink()


def assert_refused(folder, cause):
    with pytest.raises(ConfigError, match=f"{cause}.*--encoder"):
        load_backbone(str(folder))


def test_a_folder_without_tokenizer_files(folder):
    drop_tokenizer(folder)
    assert_refused(folder, "no tokenizer files")


def test_missing_weights_but_not_a_missing_pooler(folder):
    drop_weights(folder, "pooler")
    assert load_backbone(str(folder)).shape.layers == 2
    drop_weights(folder, "layer.1.")
    assert_refused(folder, "lack 16 of its weights, such as encoder.layer.1")


def test_a_truncated_weights_file(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    assert_refused(folder, "could not be loaded")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden_act": "relu"}, "activation is relu"),
        ({"position_embedding_type": "relative_key"}, "position embeddings are relative_key"),
        ({"is_decoder": True}, "is a decoder"),
        ({"model_type": "electra", "embedding_size": 32}, "of type electra"),
        ({"hidden_size": 64}, "could not be loaded"),
    ],
)
def test_layers_that_differ_from_ours(folder, changes, cause):
    edit(folder / "config.json", **changes)
    assert_refused(folder, cause)


@pytest.mark.parametrize("splitter", ["mecab", "basic"])
def test_a_japanese_bert_whose_tokenizer_runs_only_in_python(folder, splitter):
    drop_tokenizer(folder)
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n赤い\n", "utf-8")
    settings = {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": splitter}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    assert_refused(folder, "its tokenizer (cannot be loaded|.BertJapaneseTokenizer. has no)")


def test_the_tokenizer_of_a_larger_model(folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"]["surplus"] = len(tokenizer["model"]["vocab"])
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert_refused(folder, "tokens, and its weights only")
