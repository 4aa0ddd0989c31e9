"""Stands in for a Shopify shop: its exports, theme, cart, pixel sandbox, consent and webhooks."""

import base64
import csv
import hmac
import json
import re
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import httpx

PIECES = Path(__file__).parents[2] / "storefronts/shopify"
WEBHOOK_SECRET = "the-secret-that-shopify-shows-in-tests"
KINDS = {"Tent": 200, "Stove": 40, "Mug": 12}
# Tents come in two sizes.
PRODUCTS = {
    f"{colour}-{kind}".lower(): {
        "title": f"{colour} {kind}",
        "kind": kind,
        "sizes": ["Small", "Large"] if kind == "Tent" else ["Default Title"],
    }
    for colour in ("Red", "Green", "Blue", "Grey")
    for kind in KINDS
}
REGULAR = {"id": 7001, "email": "Shopper0@example.com"}

# The platform's side of the pixel: a frame with no origin, which asks the page for its storage.
SANDBOX = """<script>
const ask = (store, key) => new Promise((resolve) => {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = ({ data }) => resolve(data);
  parent.postMessage({ store, key }, "*", [port2]);
});
const stores = ["localStorage", "sessionStorage"];
const browser = Object.fromEntries(stores.map((s) => [s, { getItem: (key) => ask(s, key) }]));
const analytics = {
  subscribe: (name, on) => addEventListener("message", (m) => m.data.name === name && on(m.data)),
};
</script>"""
PLATFORM = """<script>
onmessage = ({ data, ports }) => ports[0].postMessage(window[data.store].getItem(data.key));
window.Shopify = {
  loadFeatures(features, done) {
    Shopify.customerPrivacy = { analyticsProcessingAllowed: () => !document.cookie.includes("no") };
    setTimeout(done);
  },
};
function answerBanner(answer) {
  document.cookie = `consent=${answer}; path=/`;
  document.dispatchEvent(new CustomEvent("visitorConsentCollected"));
}
async function changeCart(path, name, handle) {
  const data = await (await fetch(path, { method: "POST", body: JSON.stringify(handle) })).json();
  frames[0].postMessage({ id: crypto.randomUUID(), name, data }, "*");
}
</script>"""


def sku_of(handle, size):
    return f"{handle}-{size[0]}".upper() if handle in ("red-tent", "blue-tent") else ""


def write_exports(folder):
    """Each shopper bought a colour's tent and stove, and its mug again and again."""
    with (folder / "products_export.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(
            [
                "Handle",
                "Title",
                "Type",
                "Published",
                "Option1 Name",
                "Option1 Value",
                "Variant SKU",
                "Variant Inventory Tracker",
                "Variant Inventory Qty",
                "Variant Price",
                "Status",
            ]
        )
        for handle, product in PRODUCTS.items():
            about = [product["title"], product["kind"], "true", "Size"]
            for size in product["sizes"]:
                price = KINDS[product["kind"]]
                rows.writerow(
                    [handle, *about, size, sku_of(handle, size), "shopify", 9, price, "active"]
                )
                about = [""] * len(about)
    with (folder / "orders_export.csv").open("w", newline="") as file:
        rows, numbers = csv.writer(file), count(1001)
        rows.writerow(
            [
                "Name",
                "Email",
                "Financial Status",
                "Created at",
                "Lineitem quantity",
                "Lineitem name",
                "Lineitem price",
                "Lineitem sku",
            ]
        )
        for shopper in range(24):
            colour = ("red", "green", "blue", "grey")[shopper % 4]
            for days, kinds in ((60, ["tent", "stove", "mug"]), (40, ["mug"]), (20, ["mug"])):
                placed = datetime.now(UTC) - timedelta(days, hours=shopper)
                order = [f"#{next(numbers)}", f"shopper{shopper}@example.com", "paid"]
                order.append(placed.strftime("%Y-%m-%d %H:%M:%S +0000"))
                for handle in (f"{colour}-{kind}" for kind in kinds):
                    product = PRODUCTS[handle]
                    sku = sku_of(handle, product["sizes"][0])
                    name = product["title"] + (" - Small" if "tent" in handle else "")
                    rows.writerow([*order, 1, name, KINDS[product["kind"]], sku])


def variant_of(handle):
    product, number = PRODUCTS[handle], list(PRODUCTS).index(handle)
    return {
        "variant_id": 4400 + number,
        "product_id": 8800 + number,
        "sku": sku_of(handle, product["sizes"][-1]),
        "title": product["title"],
        "variant_title": product["sizes"][-1] if len(product["sizes"]) > 1 else None,
        "price": f"{KINDS[product['kind']]:.2f}",
    }


class Storefront(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer("text/html; charset=utf-8", self.server.shop.page(self.path))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer("application/json", json.dumps(self.server.shop.change_cart(self.path, body)))

    def answer(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class ShopifyShop:
    """It has one visitor. `footer` and `lists` are what a merchant enters in the theme editor."""

    def __init__(self, url, liquid, footer, lists):
        self.url, self.footer, self.lists = url, footer, lists
        self.customer, self.cart, self.attributes = None, [], {}
        self._liquid, self._rendering = liquid, threading.Lock()

    def page(self, path):
        handle = path.removeprefix("/products/")
        page_type = "product" if handle in PRODUCTS else {"/": "index", "/cart": "cart"}.get(path)
        lines = [variant_of(one) | {"product": {"handle": one}} for one in self.cart]
        variables = {
            "request": {"page_type": page_type, "design_mode": False, "locale": {"iso_code": "en"}},
            "routes": {"root_url": "/", "cart_update_url": "/cart/update"},
            "shop": {"currency": "EUR"},
            "cart": {"items": lines, "attributes": self.attributes},
            "customer": self.customer,
            "product": {"handle": handle} if page_type == "product" else None,
        }
        pixel = escape(f"{SANDBOX}<script>{(PIECES / 'pixel.js').read_text()}</script>")
        add = f"changeCart('/cart/add.js', 'product_added_to_cart', '{handle}')"
        remove = f"changeCart('/cart/change.js', 'product_removed_from_cart', '{handle}')"
        return "".join(
            [
                f"<!doctype html>{PLATFORM}",
                f'<iframe hidden sandbox="allow-scripts" srcdoc="{pixel}"></iframe>',
                f'<button onclick="{add}">Add</button><button onclick="{remove}">Remove</button>',
                *(
                    self.section("tandem-list", one, variables)
                    for one in self.lists.get(page_type, [])
                ),
                self.section("tandem", self.footer, variables),
            ]
        )

    def section(self, name, chosen, variables):
        source = (PIECES / f"sections/{name}.liquid").read_text()
        schema = json.loads(re.search(r"{% schema %}(.*){% endschema %}", source, re.S)[1])
        fields = {field["label"]: field for field in schema["settings"]}
        settings = {field["id"]: field.get("default", "") for field in fields.values()}
        for label, value in chosen.items():
            options = {one["label"]: one["value"] for one in fields[label].get("options", [])}
            settings[fields[label]["id"]] = options[value] if options else value
        with self._rendering:
            request = [source, variables | {"section": {"settings": settings}}]
            print(json.dumps(request), file=self._liquid.stdin, flush=True)
            return json.loads(self._liquid.stdout.readline())

    def change_cart(self, path, body):
        if path == "/cart/update.js":
            self.attributes |= body["attributes"]
            return {}
        (self.cart.append if path == "/cart/add.js" else self.cart.remove)(body)
        variant = variant_of(body)
        product = {"url": f"/products/{body}?variant={variant['variant_id']}"}
        merchandise = {"id": str(variant["variant_id"]), "sku": variant["sku"], "product": product}
        return {"cartLine": {"merchandise": merchandise, "quantity": 1}}

    def check_out(self, number, customer):
        now = datetime.now(UTC).isoformat()
        order = {
            "id": 5_500_000 + number,
            "name": f"#{number}",
            "order_number": number,
            "created_at": now,
            "updated_at": now,
            "financial_status": "paid",
            "email": customer["email"],
            "customer": customer,
            "note_attributes": [{"name": k, "value": v} for k, v in self.attributes.items()],
            "line_items": [
                variant_of(one) | {"id": n, "quantity": 1} for n, one in enumerate(self.cart)
            ],
        }
        self.cart, self.attributes = [], {}
        body = json.dumps(order).encode()
        signature = base64.b64encode(hmac.digest(WEBHOOK_SECRET.encode(), body, "sha256"))
        headers = {"X-Shopify-Topic": "orders/create", "X-Shopify-Hmac-Sha256": signature}
        address = self.footer["Tandem's address"] + "/webhooks/shopify"
        httpx.post(address, content=body, headers=headers, trust_env=False).raise_for_status()


@contextmanager
def running_shop(footer, lists):
    command = ["ruby", Path(__file__).with_name("render_section.rb")]
    with (
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as liquid,
        ThreadingHTTPServer(("127.0.0.1", 0), Storefront) as site,
    ):
        site.shop = ShopifyShop(f"http://127.0.0.1:{site.server_port}", liquid, footer, lists)
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield site.shop
        finally:
            site.shutdown()
