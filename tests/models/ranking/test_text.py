from models.data.tables import Item
from models.ranking.request import Entry, Query


def test_a_product_added_after_training_is_a_result_and_a_history(planted):
    item = Item("late", "family33 kind33 model9", "brand3", tags=("tag33",))
    catalogue = planted.catalogue.changed([item], [])
    rows, texts = catalogue.rows(["late"]), [planted.text.describe([item])]
    text = planted.text.with_words(rows, texts).with_vectors(rows, planted.text.encode(texts))
    live = planted.with_catalogue(catalogue).with_text(text)
    assert item in [r.item for r in live.recommend(Query(0, [Entry("p33-1")])).items]
    assert live.recommend(Query(0, [Entry("late")], k=1)).items[0].item.item_id.startswith("p33-")
