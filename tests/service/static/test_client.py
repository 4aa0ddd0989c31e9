"""The drop-in client and the example page, on a site with another origin than the service's."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import jwt
import pytest
from playwright.sync_api import expect

from tests.service.servers import KEY, TOKEN_SECRET, Server, eventually


class Site(BaseHTTPRequestHandler):
    """A shop that serves `server.html` at every path, and that is no recommendation service."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(self.server.html.encode())

    def do_POST(self):
        if self.path.startswith("/frozen"):
            self.server.closing.wait()
        else:
            self.send_error(502)

    def log_message(self, *_):
        pass


@contextmanager
def running_site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        site.url, site.html = f"http://127.0.0.1:{site.server_port}", ""
        site.closing = threading.Event()
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()


@pytest.fixture(scope="module")
def site():
    with running_site() as site:
        yield site


@pytest.fixture(scope="module")
def server(own_artifacts, site):
    settings = {
        "TANDEM_SECRET_KEY": KEY,
        "TANDEM_TOKEN_SECRET": TOKEN_SECRET,
        "TANDEM_PUBLIC": "true",
        "TANDEM_CORS_ORIGINS": site.url,
    }
    with Server(own_artifacts, settings) as server:
        yield server


def signed(user_id, seconds=3600):
    return jwt.encode({"sub": user_id, "exp": int(time.time()) + seconds}, TOKEN_SECRET, "HS256")


def open_example(page, site, server, token="", query=""):
    html = server.http.get("/static/example.html").text
    html = html.replace('"./tandem.js"', f'"{server.url}/static/tandem.js"')
    site.html = html.replace('"tandem-token" content=""', f'"tandem-token" content="{token}"')
    page.goto(f"{site.url}/{query}")


def with_client(page, site, server, script):
    """Run a script that has `Tandem` on an almost empty page, and give its result."""
    site.html = '<!doctype html><div id="w"><h2>More</h2></div>'
    page.goto(site.url)
    imported = f'const {{ Tandem }} = await import("{server.url}/static/tandem.js");'
    return page.evaluate(f"async () => {{ {imported} {script} }}")


def events_of(server, user_id):
    events = server.http.get(f"/users/{user_id}").json()["events"]
    return [(e["event_type"], e["item_id"], e["recommendation_id"]) for e in events]


def ids_in(widget):
    expect(widget.locator("li")).to_have_count(4)
    return [entry.get_attribute("data-item-id") for entry in widget.locator("li").all()]


@pytest.mark.parametrize("customer", [None, "customer-7"], ids=["guest", "signed in"])
def test_a_visit_to_the_example_shop(page, site, server, customer):
    with page.expect_response(lambda r: r.url.endswith("/trending") and r.ok) as trending:
        open_example(page, site, server, signed(customer) if customer else "")
    recommendation_id = trending.value.json()["recommendation_id"]
    item = trending.value.json()["items"][1]
    card = page.locator("#trending a").nth(1)
    expect(card).to_have_text(f"{item['brand']}{item['title']}€{item['price']:.2f}")

    card.click()
    expect(page.locator("h1")).to_have_text(item["title"])
    guest = page.evaluate("JSON.parse(localStorage['tandem:guest'] ?? 'null')?.user_id")
    assert (guest is None) == bool(customer)
    user_id = customer or guest
    personal = server.http.post("/recommend", json={"user_id": user_id, "k": 4}).json()["items"]
    assert ids_in(page.locator("#for-you")) == [one["item_id"] for one in personal]
    assert {one["source"] for one in personal} != {"popular"}
    for widget in ("#similar", "#together"):
        assert item["item_id"] not in ids_in(page.locator(widget))

    page.get_by_role("button", name="Add to cart").click()
    expect(page.get_by_role("status")).to_have_text("Added")
    traced = [(kind, item["item_id"], recommendation_id) for kind in ("view", "cart")]
    assert events_of(server, user_id) == traced, "the click and its page are one view"
    page.reload()
    eventually(lambda: events_of(server, user_id) == [*traced, traced[0]])


def test_hostile_text_and_urls_stay_inert(page, site, server, hostile_item):
    item_id = quote(hostile_item["item_id"])
    request = f"{{ filter: {{ item_ids: [decodeURIComponent(`{item_id}`)] }} }}"
    with_client(page, site, server, f"await new Tandem().render('#w', 'trending', {request})")
    expect(page.locator(".tandem-title")).to_have_text(hostile_item["title"])
    expect(page.locator("#w :is(a, img, script, b)")).to_have_count(0)
    page.locator(".tandem-card").click()

    open_example(page, site, server, query=f"?item={item_id}")
    expect(page.locator("h1")).to_have_text(hostile_item["title"])


def test_cards_link_to_a_relative_url_and_show_the_photo(page, site, server):
    item = {"item_id": "mug", "url": "/products/mug", "image_url": f"{site.url}/mug.png"}
    server.http.post("/items", json={"items": [item]}).raise_for_status()
    render = "await new Tandem().render('#w', 'trending', { filter: { item_ids: ['mug'] } });"
    with_client(page, site, server, render * 2)
    expect(page.locator("#w a")).to_have_attribute("href", f"{site.url}/products/mug")
    expect(page.locator("#w img")).to_have_attribute("src", item["image_url"])


FAILING = """
    const errors = [];
    const tandem = new Tandem({ ...%s, onError: (error) => errors.push(error) });
    const results = [
        await tandem.track("view", "mug"),
        await tandem.render("#w", "trending"),
        await tandem.render("#nowhere", "trending"),
        await tandem.fetch("users/merge"),
    ];
    return [results, errors.length >= 4, document.querySelector("#w").hidden];"""


@pytest.mark.parametrize(
    "options",
    [
        "{ url: location.origin }",
        "{ url: location.origin + '/frozen', timeout: 100 }",
        "{ token: 'wrong' }",
    ],
    ids=["an error page", "no answer", "a wrong token"],
)
def test_a_failure_hides_the_widget_and_throws_nothing(page, site, server, options):
    assert with_client(page, site, server, FAILING % options) == [
        [False, None, None, None],
        True,
        True,
    ]


def test_the_example_page_survives_on_an_origin_that_is_not_allowed(page, server):
    with running_site() as stranger:
        open_example(page, stranger, server)
        expect(page.locator("h1")).to_have_text("Welcome")
        expect(page.locator("section:visible")).to_have_count(0)


def test_a_lapsed_token_is_replaced_once(page, site, server):
    script = f"""
        const tokens = ["{signed("customer-8", -60)}", "{signed("customer-8")}", "spare"];
        const tandem = new Tandem({{ token: async () => tokens.shift() }});
        return [await Promise.all([tandem.track("view", 1), tandem.track("cart", 2)]), tokens];"""
    assert with_client(page, site, server, script) == [[True, True], ["spare"]]
    assert sorted(events_of(server, "customer-8")) == [("cart", "2", None), ("view", "1", None)]


def test_a_guest_whose_token_is_refused_gets_a_new_one_and_reset_forgets_it(page, site, server):
    script = """
        localStorage["tandem:guest"] = '{"user_id": "old", "token": "x", "expires_at": 9e9}';
        const tandem = new Tandem();
        const results = [await tandem.track("view", "mug"), tandem.guestId()];
        tandem.reset();
        return [...results, tandem.guestId()];"""
    sent, guest, after_reset = with_client(page, site, server, script)
    assert (sent, after_reset) == (True, None)
    assert events_of(server, guest) == [("view", "mug", None)]


def test_without_consent_widgets_work_and_nothing_is_stored_or_sent(page, site, server):
    script = """
        const tandem = new Tandem({ guest: false, link: () => null });
        await tandem.render("#w", "trending", { k: 4 });
        document.querySelector(".tandem-card").click();
        return [await tandem.track("view", "mug"), localStorage.length + sessionStorage.length];"""
    assert with_client(page, site, server, script) == [False, 0]
    expect(page.locator("#w li")).to_have_count(4)


def test_a_browser_that_denies_storage_still_has_a_guest(page, site, server):
    script = """
        for (const name of ["localStorage", "sessionStorage"]) {
            Object.defineProperty(window, name, { get() { throw new Error("denied"); } });
        }
        return new Tandem().track("view", "mug");"""
    assert with_client(page, site, server, script) is True
