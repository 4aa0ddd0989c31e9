from models.data.tables import items_from_table

EXPORT = r"""ID,Type,SKU,Name,Published,Visibility in catalog,Short description,Description,Date sale price starts,Date sale price ends,In stock?,Sale price,Regular price,Categories,Tags,Images,Parent,Brands,Attribute 1 name,Attribute 1 value(s)
10,variable,tee,Tee,1,visible,,<p>Soft</p>\nand light,,,1,,,"Clothing > Tops, Pots\, pans","a, b","t1.jpg, t2.jpg",,Wendlow,Colour,"Red, Blue"
11,variation,tee-red,Tee - Red,1,visible,,,,,1,"15,50",20,,,red.jpg,tee,,Colour,Red
12,variation,,Tee - Blue,1,visible,,,2001-01-01 0:00:00,2001-02-01 23:59:59,0,15,20,,,,id:10,,Colour,Blue
20,variable,,Hat,0,visible,,,,,1,,,,,,,,,
21,variation,hat-s,Hat - S,1,visible,,,,,1,,9,,,,id:20,,,
30,"simple, virtual",card,Card,1,catalog,Brief,,2999-01-01,,backorder,1,5,,,,,,,
31,simple,secret,Secret,1,hidden,,,2001-01-01,2999-01-01,1,4,5,,,,,,,
32,simple,draft,Draft,-1,visible,,,,,1,,5,,,,,,,
33,simple,32,Pending,2,visible,,,,,1,,5,,,,,,,
"""  # noqa: E501


def test_products(read):
    items = read(items=EXPORT).shop.items
    assert items.select("item_id", "group_id", "price", "in_stock").rows() == [
        ("tee-red", "tee", 15.5, True),
        ("12", "tee", 20, False),
        ("hat-s", "20", 9, False),
        ("card", None, 5, True),
        ("secret", None, 4, False),
        ("draft", None, 5, False),
        ("32", None, 5, False),
    ]
    red, blue, _, card, *_ = items_from_table(items)
    assert (blue.brand, blue.description, blue.tags) == ("Wendlow", "Soft and light", ("a", "b"))
    assert blue.categories == ("Clothing > Tops", "Pots, pans")
    assert (red.image_url, blue.image_url) == ("red.jpg", "t1.jpg")
    assert (blue.attributes, card.description) == ({"Colour": "Blue"}, "Brief")


def test_a_shop_can_use_the_numeric_ids(read):
    items = read(items=EXPORT, columns={"item_id": "ID"}).shop.items
    assert items.select("item_id", "group_id").rows()[:3] == [
        ("11", "10"),
        ("12", "10"),
        ("21", "20"),
    ]
