import polars as pl
import pytest

from models.algorithms.recformer.backbone import MULTILINGUAL
from models.algorithms.recformer.language import ENGLISH, choose_encoder
from models.data.tables import EVENT_SCHEMA, Item, Shop, table_from_items
from models.training.prepare import prepare
from tests.tiny import quiet_run


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (["Zxqvia Wool Scarf", "ZXQVIA TENT 200", "Zxqvia"], ENGLISH),
        (["A4", "12345"], ENGLISH),
        (["캐시미어 울 목도리", "니트 머플러 Black"], MULTILINGUAL),
        (["男士防水夹克", "不锈钢水杯 500ml"], MULTILINGUAL),
        (["Herren Winterjacke mit Kapuze", "Trinkflasche Sport"], MULTILINGUAL),
        (["Chaussures de sport pour homme", "Crème hydratante visage"], MULTILINGUAL),
    ],
)
def test_the_encoder_follows_the_titles_and_is_named(titles, expected):
    items = table_from_items(Item(str(n), title, "Zxqvia") for n, title in enumerate(titles))
    run = quiet_run()
    assert (
        choose_encoder(prepare(Shop(pl.DataFrame(schema=EVENT_SCHEMA), items)).fitting, run)
        == expected
    )
    assert expected in run.notes[0]
