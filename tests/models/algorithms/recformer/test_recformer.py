import math

import numpy as np
import pytest
import torch
import transformers

from models.algorithms.recformer import train
from models.algorithms.recformer.backbone import load_backbone
from models.algorithms.recformer.config import RecformerConfig
from models.algorithms.recformer.corpus import ABSENT, Corpus, Examples, read_items
from models.algorithms.recformer.language import ENGLISH
from models.algorithms.recformer.pretraining import MaskedLanguage, contrastive_loss, mask_words
from models.algorithms.recformer.text import (
    BRAND,
    KEY,
    MARKER,
    TITLE,
    ItemTokenizer,
    Tokens,
)
from models.core.errors import ConfigError
from models.core.lists import RowLists
from models.data.descriptions import describe
from models.data.tables import Item
from models.training.prepare import prepare
from tests.models.planted import planted_shop

TEXTS = [
    "title\tfamily3 kind3 model1\nbrand\tacme",
    "title\tfamily9",
    "title\tred wool scarf\ntags\ta b",
]


def untrained(encoder):
    backbone = load_backbone(str(encoder))
    config = RecformerConfig(shape=backbone.shape, width=16)
    return (
        backbone,
        train.from_backbone(backbone, config),
        ItemTokenizer(backbone.tokenizer, config, 512),
    )


def test_a_product_reads_as_key_value_text():
    item = Item(
        "a",
        "Red\n scarf",
        "Acme",
        categories=("Wear > Scarves",),
        attributes={"fibre": "wool", "cost": "2"},
    )
    assert describe([Item("b"), item], ["fibre"]) == (
        "title\tRed scarf\nbrand\tAcme\ncategory\tScarves Wear\nfibre\twool"
    )
    assert describe([Item("bare")]) == describe([]) == ""


def test_tokens_carry_their_type_and_a_long_title_is_cut(encoder):
    tokens = untrained(encoder)[2]("title\t" + "red " * 99 + "\nbrand\twool")
    kinds = [kind for kind in tokens.types.tolist() if kind != KEY]
    assert kinds == [MARKER, *[TITLE] * RecformerConfig().title_tokens, BRAND, MARKER]


@pytest.mark.parametrize("family", ["Bert", "Roberta", "DistilBert", "default"])
def test_our_layers_compute_what_the_pretrained_encoder_does(
    encoder, tmp_path, family, monkeypatch
):
    monkeypatch.setattr("models.nn.precision.has_bfloat16", lambda device: False)
    name = ENGLISH if family == "default" else tmp_path
    if family != "default":
        tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = getattr(transformers, f"{family}Config")(
            vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.3, **sizes
        )
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
    _, network, tokenize = untrained(name)
    tokens = tokenize(TEXTS[0])
    with torch.no_grad():
        ours = network.item_head.token_states(
            read_items(network.trunk, [tokens.ids], [tokens.types])
        )
        theirs = transformers.AutoModel.from_pretrained(name)(torch.tensor(tokens.ids)[None])
    torch.testing.assert_close(ours[0], theirs.last_hidden_state, atol=1e-4, rtol=1e-3)


def test_an_encoder_that_cannot_be_loaded_says_how_to_point_at_a_folder(tmp_path):
    with pytest.raises(ConfigError, match="--encoder FOLDER"):
        load_backbone(str(tmp_path))


def test_the_contrastive_loss_by_hand():
    vectors = torch.tensor([[1.0, 0], [0, 1], [1, 0]])
    # Rows 0 and 2 are one product, so each faces one negative; row 1 faces two.
    expected = (2 * math.log(1 + math.e**-2) + math.log(1 + 2 * math.e**-2)) / 3
    assert contrastive_loss(vectors, vectors, torch.tensor([7, 8, 7]), 0.5).item() == pytest.approx(
        expected
    )


def test_masking_takes_whole_words_at_the_usual_rates():
    words = np.arange(20_000).repeat(2)
    types = np.where(words == 0, MARKER, TITLE)
    ids, chosen = mask_words(
        Tokens(np.full(len(words), 5), types, words), 4, 10**6, np.random.default_rng(0)
    )
    assert (chosen[::2] == chosen[1::2]).all() and not chosen[0] and (ids[~chosen] == 5).all()
    assert chosen.mean() == pytest.approx(0.15, abs=0.01)
    assert [np.mean(ids[chosen] == i) for i in (4, 5)] == pytest.approx([0.8, 0.1], abs=0.02)


def test_every_trained_parameter_receives_a_gradient_and_the_trunk_none(encoder):
    backbone, network, tokenize = untrained(encoder)
    corpus, head = (
        Corpus(network.trunk, [tokenize(text) for text in TEXTS], np.ones(3, bool)),
        network.item_head,
    )
    head.pooling.whiten(corpus.summaries(head, np.arange(3)))
    histories = np.array([[0, 1], [2, ABSENT]] * 4)
    language = MaskedLanguage(corpus, backbone.mask_token, np.random.default_rng(0))
    (head(corpus.text(histories))[:, 0].sum() + language(head, histories)).backward()
    assert all(p.grad.any() for p in [*head.parameters(), *language.parameters()])
    assert all(p.grad is None for p in network.trunk.parameters())


def test_hidden_products_are_in_no_training_example_and_are_what_validation_asks_for():
    data = prepare(planted_shop(users=300, families=20)).fitting
    examples = Examples.for_training(data, ~data.hidden, 4, data.log.predictable)
    rows = np.append(examples.histories[examples.histories != ABSENT], examples.targets)
    assert len(rows) and data.hidden.any() and not data.hidden[rows].any()
    cases = Examples.for_validation(data, np.ones(data.size, bool), 4)
    assert len(cases) and data.hidden[cases.targets].all()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_compiled_scorer_equals_the_torch_reference(planted, count):
    scorer = planted.loaded.scorers["recformer"]
    network = train.load_network(planted.bundle.folder / "recformer")
    corpus = Corpus(network.trunk, [scorer.tokenize(text) for text in TEXTS], np.zeros(3, bool))
    with torch.no_grad():
        items = corpus.vectors(network.item_head, np.arange(count))
        history = network.history_head(corpus.text(np.arange(count)[None]))[0]
        pooled = network.item_head.pooling.history_vectors(items[None], torch.ones(1, count))[0]
    np.testing.assert_allclose(scorer.embed(TEXTS[:count]), items, atol=5e-3)
    np.testing.assert_allclose(scorer.full_pass(TEXTS[:count]), history, atol=5e-3)
    rows = np.arange(count)
    states = scorer.with_vectors(rows, items.numpy()).encode(RowLists.of([rows]), count)
    np.testing.assert_allclose(states.query_vectors[0], pooled, atol=1e-5)


def test_a_product_encoded_later_lands_on_its_stored_vector(planted):
    rows = planted.catalogue.rows(["p3-1", "new20"])
    texts = [planted.text.describe(planted.catalogue.variants(row)) for row in rows]
    stored = planted.loaded.scorers["recformer"].items.of(rows)
    np.testing.assert_allclose(planted.text.encode(texts), stored, atol=5e-3)
