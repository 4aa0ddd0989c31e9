"""Shoppers whose every step is known, played over HTTP, and the reports that they must give."""

import random
from collections import Counter, defaultdict

from tests.service.calls import post, put, view

MEASURES = ("served", "seen", "clicks", "carts", "orders", "revenue")
PLACEMENTS = {"scripted-home": "for_you", "scripted-trending": "trending"}


class ScriptedShop:
    """`browse`, then `buy`. Each call goes to any worker, and a third of them are sent twice."""

    def __init__(self, deployment, shoppers, seed=0):
        self._deployment, self._rng = deployment, random.Random(seed)
        self._clicked = {f"scripted-{number}": {} for number in range(shoppers)}
        self._truth = defaultdict(Counter)  # by dimension and value; revenue is in cents
        for name, strategy in PLACEMENTS.items():
            put(self._worker(), f"/placements/{name}", strategy=strategy)
        page = {"placements": [*PLACEMENTS]}
        deployment.everywhere(lambda worker: worker.post("/preview", json=page).is_success)
        self._sales = measures(self._worker().get("/reports").json()["shop"])

    def browse(self):
        for customer, clicked in self._clicked.items():
            for placement in PLACEMENTS:
                guest = f"guest-{customer}"
                listed = post(self._worker(), "/recommend", user_id=guest, placement=placement)
                list_id = {"recommendation_id": listed["recommendation_id"]}
                products = [item["group_id"] or item["item_id"] for item in listed["items"]]
                self._count("served", placement, products)
                if self._rng.random() < 0.2:
                    continue
                self._send({"event_type": "impression", **list_id})
                self._count("seen", placement, products)
                for item in self._rng.sample(listed["items"], 2):
                    self._send(view(guest, item["item_id"], **list_id))
                    product = item["group_id"] or item["item_id"]
                    self._count("clicks", placement, [product])
                    clicked[product] = placement, item.get("variant_ids") or [item["item_id"]]

    def buy(self):
        for customer, clicked in self._clicked.items():
            steps = [self._log_in, self._order]
            for step in self._rng.sample(steps, 2):  # the order may come before the merge
                step(customer, clicked)

    def _log_in(self, customer, _):
        self._post("/users/merge", **{"from": f"guest-{customer}", "into": customer})

    def _order(self, customer, clicked):
        order, cancelled = f"order-of-{customer}", self._rng.random() < 0.2
        placements, total = set(), 0
        for product, (placement, variants) in [*clicked.items(), (None, (None, ["unlisted"]))]:
            line = {"user_id": customer, "item_id": self._rng.choice(variants)}
            self._send(line | {"event_type": "cart", "event_id": order})
            self._count("carts", placement, [product])
            units, cents = self._rng.randint(1, 3), self._rng.randint(1, 20_000)
            self._send(line | {"order_id": order, "quantity": units, "price": cents / 100})
            if self._rng.random() < 0.3:
                self._send(line | {"event_type": "refund", "order_id": order, "quantity": 1})
                units -= 1
            if units and not cancelled:
                total += units * cents
                self._count("revenue", placement, [product], units * cents)
                if placement:
                    self._truth["item", product]["orders"] += 1
                    placements.add(placement)
        if cancelled:
            self._send({"event_type": "refund", "order_id": order})
        for placement in placements:
            self._truth["placement", placement]["orders"] += 1
        self._sales.update(orders=total > 0, revenue=total)

    def truth(self):
        """In the form of `reported`."""
        return {key: +row for key, row in self._truth.items()} | {"shop": +self._sales}

    def _count(self, measure, placement, products, amount=1):
        if placement:
            for key in [("placement", placement), *(("item", product) for product in products)]:
                self._truth[key][measure] += amount

    def _worker(self):
        return self._rng.choice(self._deployment.workers)

    def _send(self, event):
        self._post("/events", events=[event])

    def _post(self, path, **body):
        for _ in range(self._rng.choice([1, 1, 2])):
            post(self._worker(), path, **body)


def reported(http):
    """The measures of the script's placements, by placement and by item, and the shop's sales."""
    found = defaultdict(Counter)
    for by in ("placement", "item"):
        body = http.get("/reports", params={"by": f"placement,{by}"}).json()
        for row in body["rows"]:
            if row["placement"] in PLACEMENTS:
                found[by, row[by]] += measures(row)
    return found | {"shop": measures(body["shop"])}


def measures(row):
    """Those that are not zero, with revenue in cents."""
    cents = round(row["revenue"] * 100)
    assert cents / 100 == row["revenue"]
    return +Counter({name: row.get(name, 0) for name in MEASURES} | {"revenue": cents})
