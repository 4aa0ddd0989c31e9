"""Writes one story into a SQLite store and a Redis store, and records what each then answers."""

import base64
from urllib.parse import quote

import polars as pl
import redis

from tests.released.fixtures import (
    NOW,
    STORE_BUNDLE,
    frozen_clock,
    restore_redis,
    unpack_bundle,
    unpack_sqlite,
)
from tests.released.lists import record_list
from tests.released.make.bundles import shops
from tests.released.stores import call, exported, serving, using_store, wait_for_vectors
from tests.service.calls import item_path, plain_products, post, tandem, view
from tests.service.servers import RedisServer

HOUR = 3600
ODD_USER, ODD_ITEM = "고객 {7}/a:b", "LENS-F/2.8 ü"


def make(scratch):
    """The answers come from the packed copies, so that they also prove the packing."""
    story = Story(unpack_bundle(STORE_BUNDLE, scratch / "artifacts"), scratch)
    with using_store(f"sqlite:///{scratch}/store.db"):
        story.write()
    assert not (scratch / "store.db-wal").exists(), "the store was not closed"
    yield "store.db", (scratch / "store.db").read_bytes()
    with using_store(unpack_sqlite(scratch / "copy")):
        yield "store-sqlite-answers.json", story.read()

    with RedisServer(scratch / "redis") as server:
        with using_store(server.url):
            story.write()
        yield "store-redis.json", _dump(redis.Redis(port=server.port))
        restore_redis(server.client, "copy")
        with using_store(server.url, "copy"):
            yield "store-redis-answers.json", story.read()


def _dump(client):
    return {
        key.decode().removeprefix("tandem:"): {
            "ttl_ms": max(client.pttl(key), 0),  # to RESTORE, 0 means no expiry
            "dump": base64.b64encode(client.dump(key)).decode(),
        }
        for key in sorted(client.keys())
    }


class Story:
    """A day in a shop's store, which ends an hour before NOW."""

    def __init__(self, artifacts, scratch):
        self.artifacts, self.scratch = artifacts, scratch
        self.shop = shops()[STORE_BUNDLE]
        products = plain_products(self.shop)
        self.retired, self.deleted, self.revived, self.sold_out, self.edited = products[:5]
        self.products = products[40:50]  # not popular in training, so live events must lift them
        self.deleted_group = self.shop.items["group_id"].drop_nulls()[0]
        self.shoppers = [f"shopper-{number}" for number in range(1, 13)]
        a, b, c = self.products[:3]
        self.identified_events = [
            view("customer", a, event_id="e-1", recommendation_id="5f0c", timestamp=NOW - 9 * HOUR),
            view("customer", a, event_type="add_to_cart", event_id="e-2"),
            view("customer", a, event_type="purchase", order_id="1042", quantity=2),
            view("customer", b, event_type="purchase", order_id="1042", quantity=0.5),
            view("guest-1", c, event_type="wishlist", event_id="e-3"),
        ]

    def write(self):
        with frozen_clock(NOW - 24 * HOUR), serving(self.artifacts):
            pass  # the bundle's items join the store
        with frozen_clock(NOW - 20 * HOUR):
            self._import_files()
        with frozen_clock(NOW - 6 * HOUR), serving(self.artifacts) as http:
            self._edit_catalogue(http)
            self._post_events(http)
            with frozen_clock(NOW - 3 * HOUR):
                for guest, customer in [
                    ("guest-2", "guest-1"),
                    ("guest-1", "customer"),
                    ("erased-guest", "erased"),
                ]:
                    post(http, "/users/merge", **{"from": guest, "into": customer})
                for path in ("/users/erased", "/users/returned"):
                    http.delete(path).raise_for_status()
                post(http, "/items", items=[{"item_id": self.revived, "title": "Back again"}])
            with frozen_clock(NOW - HOUR):
                later = [view(user, self.products[3]) for user in ("returned", "guest-2")]
                post(http, "/events", events=later)
            wait_for_vectors(http)

    def _import_files(self):
        events, items = self.scratch / "past.parquet", self.scratch / "catalogue.parquet"
        past = self.shop.events.filter(pl.col("user_id").is_in(self.shoppers))
        past = past.select("user_id", "item_id", "event_type", "timestamp", "order_id")
        past.write_parquet(events)
        kept = self.shop.items.filter(pl.col("item_id") != self.retired)
        added = pl.DataFrame({"item_id": ["imported-1"], "price": [12.5]})
        pl.concat([kept.select("item_id", "price"), added]).write_parquet(items)
        tandem("import", "--events", events, "--items", items, "--replace")
        undated = self.scratch / "undated.csv"
        undated.write_text("user_id,item_id\n" + "".join(f"undated,{p}\n" for p in self.products))
        tandem("import", "--events", undated)

    def _edit_catalogue(self, http):
        scarf = {
            "title": "Red wool scarf",
            "brand": "Torvanna",
            "description": 'Warm, "soft"\nand long',
            "categories": ["Clothing > Accessories"],
            "tags": ["wool", "red"],
            "price": 32,
            "group_id": "scarf",
            "url": "https://shop.example/scarf",
            "image_url": "https://shop.example/scarf.jpg",
        }
        changes = [
            scarf | {"item_id": "scarf-s", "attributes": {"size": "S"}, "in_stock": False},
            scarf | {"item_id": "scarf-l", "attributes": {"size": "L"}},
            {"item_id": ODD_ITEM, "title": "렌즈 lens"},
            {"item_id": self.sold_out, "in_stock": False},
            {"item_id": self.edited, "price": 1.25, "brand": None},
        ]
        post(http, "/items", items=changes)
        for item_id in (self.deleted, self.revived, self.deleted_group):
            http.delete(item_path(item_id)).raise_for_status()

    def _post_events(self, http):
        users = ["guest-1", "guest-2", "erased", "erased-guest", "returned", ODD_USER]
        events = [
            view(user, item, timestamp=NOW - (7 + place) * HOUR)
            for number, user in enumerate(users)
            for place, item in enumerate(self.products[number : 2 * number + 2])
        ]
        events += [view(ODD_USER, item) for item in (ODD_ITEM, "scarf-l", "not-in-the-catalogue")]
        post(http, "/events", events=events + self.identified_events)

    def read(self):
        with frozen_clock():
            answers = {"export": exported(self.scratch)}
            with serving(self.artifacts) as http:
                answers["lists"] = [record_list(http, *request) for request in self._lists()]
                answers["reads"] = [call(http, "GET", path) for path in self._reads()]
                answers["writes"] = [call(http, *request) for request in self._writes()]
        return answers

    def _lists(self):
        users = ("customer", "guest-2", "erased", "returned", "undated", ODD_USER, "shopper-1")
        yield from (("/recommend", {"user_id": user, "k": 10}) for user in users)
        yield "/recommend", {"k": 10}
        yield "/trending", {"k": 20}
        yield "/similar", {"item_ids": ["scarf"], "k": 10}

    def _reads(self):
        users = ["customer", "guest-1", "guest-2", "erased", "erased-guest", "returned", "undated"]
        yield from ("/users/" + quote(u, safe="") for u in [*users, ODD_USER, *self.shoppers])
        items = [self.retired, self.deleted, self.revived, self.sold_out, self.edited]
        items += [self.deleted_group, "imported-1", "scarf", "scarf-s", ODD_ITEM]
        yield from map(item_path, items)

    def _writes(self):
        """Requests whose answers depend on what the store remembers but never shows."""
        item = self.products[0]
        before_erasure = {"timestamp": NOW - 4 * HOUR, "event_id": "e-4"}
        erased = [view(user, item, **before_erasure) for user in ("erased", "erased-guest")]
        return [
            ("POST", "/events", {"events": self.identified_events}),
            ("POST", "/events", {"events": erased}),
            ("POST", "/users/merge", {"from": "guest-1", "into": "someone-else"}),
            ("POST", "/events", {"events": [view("guest-2", item, event_id="e-5")]}),
            ("GET", "/users/customer"),
            ("POST", "/items", {"items": [{"item_id": self.retired, "price": 3}]}),
            ("GET", item_path(self.retired)),
            ("POST", "/items", {"items": [{"item_id": self.deleted, "price": 3}]}),
            ("GET", item_path(self.deleted)),
            ("DELETE", "/users/customer"),
            ("GET", "/users/guest-2"),
            ("GET", "/users/customer"),
        ]
