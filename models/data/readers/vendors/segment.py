"""Segment's and RudderStack's messages, after Segment's e-commerce specification, version 2."""

from dataclasses import replace

from models.data.readers.layout import headed
from models.data.readers.vendors import plain

LINES = ("properties.products",)


def _of_product(*names: str) -> tuple[str, ...]:
    """An order lists its products; a message about one product has it among its properties."""
    return tuple(f"{place}.{name}" for place in (*LINES, "properties") for name in names)


PATHS = {
    "user_id": ("userId",),
    "guest_id": ("anonymousId",),
    "item_id": _of_product("product_id", "productId", "id", "sku"),
    "sku": _of_product("sku"),  # names the variant, so it wins where the catalogue knows it
    "event_type": ("event",),
    "timestamp": ("timestamp", "originalTimestamp", "receivedAt", "sentAt"),
    "order_id": ("properties.order_id", "properties.orderId"),
    "quantity": _of_product("quantity"),
    "price": _of_product("price"),
    "event_id": ("messageId",),
    "recommendation_id": _of_product("recommendation_id"),
}
# What only a file has. A warehouse's table has the properties as columns, and `products` as JSON.
_FILE_PATHS = {
    "user_id": ("customer_id",),
    "item_id": (
        "products.product_id",
        "products.id",
        "products.sku",
        "item_id",
        "product_id",
        "sku",
    ),
    "sku": ("products.sku", "sku"),
    "event_type": ("type",),
    "quantity": ("products.quantity", "quantity"),
    "price": ("products.price", "price"),
    "title": (*_of_product("name"), "products.name"),
    "brand": _of_product("brand"),
    "categories": _of_product("category"),
}

EVENTS = replace(
    plain.EVENTS,
    name="Segment events",
    signatures=[headed("event", "anonymous id"), headed("event", "type", "properties")],
    paths={name: PATHS.get(name, ()) + _FILE_PATHS.get(name, ()) for name in PATHS | _FILE_PATHS},
    tracks_everything=True,
)
