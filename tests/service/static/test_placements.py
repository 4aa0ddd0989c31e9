"""Placements in the browser client, starting from the snippet in the manual."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.service.static.sites import ids_in, posts_from, run

MANUAL = Path(__file__).parents[3] / "docs" / "browser.md"


def snippet(service, item_id):
    (html,) = re.findall(r"```html\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    return html.replace("https://rec.shop.example", service).replace("sku-1", item_id)


def placement(page, name):
    return page.locator(f"[data-tandem-placement={name}]")


def test_the_snippet_fills_a_page_in_one_call_and_loads_more(shop, page, server, products):
    shop.show(snippet(server.url, products[0]))
    posts = posts_from(page)
    with page.expect_response("**/page") as response:
        page.goto(shop.site.url)
    expect(page.locator("li")).to_have_count(8)
    assert posts == ["sessions", "events", "page"]
    for listed in response.value.json()["lists"]:
        shown = ids_in(placement(page, listed["placement"]))
        assert shown == [item["item_id"] for item in listed["items"]]

    similar = placement(page, "similar")
    first_four = ids_in(similar)
    page.route("**/page", lambda request: request.abort(), times=1)
    assert run(page, "return tandem.more('[data-tandem-placement=similar]')") is None
    similar.get_by_role("button").press("Enter")
    expect(similar.locator("li")).to_have_count(8)
    expect(similar.locator("ul + button")).to_be_visible()
    assert ids_in(similar)[:4] == first_four
    assert len({products[0], *ids_in(page)}) == 13


@pytest.mark.parametrize("hangs", ["the script", "the calls"])
def test_the_page_never_waits_for_a_service_that_hangs(shop, page, site, server, hangs):
    html = snippet(f"{site.url}/frozen" if hangs == "the script" else server.url, "mug")
    html = html.replace("new Tandem({", "new Tandem({ url: '/frozen', timeout: 600000,")
    site.script = """document.querySelector("#buy").onclick = ({ target }) => {
        window.tandem?.track("cart", "mug");
        target.textContent = "Bought";
    };"""
    own = '<button id="buy">Buy</button><script defer src="/shop.js"></script>'
    shop.show(f"<style>section {{ display: block }}</style>{html}{own}")
    page.goto(site.url, wait_until="load")
    page.locator("#buy").click()
    expect(page.locator("#buy")).to_have_text("Bought")
    expect(page.locator("h2:visible")).to_have_count(0)


def test_load_more_ends_with_the_last_product_and_a_double_click_asks_once(shop, products):
    page = shop.open(
        """<div id="w" data-tandem-placement="category" data-k="3" hidden>
        <p><button data-tandem-more hidden>More</button></p></div>""",
        "{ link: () => '/product' }",
    )
    run(page, f"await tandem.mount(document, {{ item_ids: {products[:5]} }})")
    page.get_by_role("button").focus()
    run(page, "await Promise.all([tandem.more('#w'), tandem.more('#w')])")
    assert sorted(ids_in(page)) == sorted(products[:5])
    expect(page.get_by_role("button")).to_be_hidden()
    expect(page.locator("a").nth(3)).to_be_focused()


def test_each_placement_has_its_own_product_and_one_mistake_hides_one_widget(shop, products):
    page = shop.open(
        f"""<div data-tandem-placement="similar" data-item-id="{products[0]}" data-k="2"></div>
        <div data-tandem-placement="similar" data-item-id="sku-404"></div>
        <div data-tandem-placement="home" data-request="{{"></div>
        <div data-tandem-placement="complements" data-request='{{"k": 3}}'></div>
        <div data-tandem="trending" data-k="1"></div>""",
        "{ guest: false }",
    )
    posts = posts_from(page)
    run(page, "await tandem.mount()")
    assert [len(ids_in(widget)) for widget in page.locator("div").all()] == [2, 0, 0, 3, 1]
    expect(page.locator("div[hidden]")).to_have_count(2)
    assert sorted(posts) == ["page", "trending"]
    causes = ["data-request is not JSON: {", 'the catalogue has no ["sku-404"]']
    assert page.evaluate("errors") == causes


def test_a_misspelt_placement_is_named(shop):
    page = shop.open('<div data-tandem-placement="simlar"></div>')
    assert run(page, "return tandem.mount()") == [None]
    assert "simlar" in page.evaluate("errors[0]")
