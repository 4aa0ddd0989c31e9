"""Segment's and RudderStack's messages, after Segment's e-commerce specification, version 2."""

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
