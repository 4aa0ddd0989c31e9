"""When the browser client says that a list was seen. The page's timers are the test's to run."""

import pytest
from playwright.sync_api import expect

from tests.service.servers import eventually
from tests.service.static.sites import run

WIDGET = '<div id="w" data-tandem-placement="home" data-k="2"></div>'
NOTE_EVENTS = """window.sent = [];
    const send = window.fetch;
    window.fetch = (url, options) => {
        if (url.endsWith("/events")) sent.push(...JSON.parse(options.body).events);
        return send(url, options);
    };"""


def opened(shop, html=WIDGET, options="{}"):
    shop.page.clock.install(time=0)
    page = shop.open(html, f"{{ timeout: 1e6, ...{options} }}")
    run(page, NOTE_EVENTS)
    page.clock.pause_at(3600)
    return page


def sent_after(page, milliseconds):
    """The types of the events so far, once the page has been laid out and that time has passed."""
    for _ in range(2):  # the second is told after every observer has had its turn
        run(page, "await new Promise((told) => new IntersectionObserver(told).observe(w))")
    page.clock.run_for(milliseconds)
    return page.evaluate("sent.map((event) => event.event_type)")


def test_a_list_is_seen_once_after_a_second_on_screen(shop):
    page = opened(shop, f'<div style="height: 300vh"></div>{WIDGET}')
    (listed,) = run(page, "return tandem.mount()")
    assert sent_after(page, 5000) == []
    for scroll in ("w.scrollIntoView()", "scrollTo(0, 0)") * 2:
        run(page, scroll)
        assert sent_after(page, 750) == []

    run(page, "w.scrollIntoView(); w.style.opacity = 0")
    assert sent_after(page, 5000) == []
    run(page, "w.style.opacity = 1")
    run(page, "Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    assert sent_after(page, 5000) == []
    run(page, "delete document.hidden")
    assert sent_after(page, 1000) == sent_after(page, 5000) == ["impression"]
    assert page.evaluate("sent[0].recommendation_id") == listed["recommendation_id"]


@pytest.mark.parametrize(
    ("options", "then"), [("{ guest: false }", ""), ("{}", "tandem.signOut()")]
)
def test_without_consent_nothing_is_sent_or_stored(shop, options, then):
    page = opened(shop, options=options)
    run(page, f"await tandem.mount(); {then}")
    expect(page.locator("li")).to_have_count(2)
    assert sent_after(page, 5000) == []
    assert page.evaluate("localStorage.length") == 0


def test_a_list_that_the_page_draws_is_reported_and_a_quick_click_shows_it_was_seen(shop, server):
    server.http.put("/placements/own", json={"strategy": "trending"}).raise_for_status()
    page = opened(shop, '<div id="w"></div>')
    run(
        page,
        """const [list] = (await tandem.page({ placements: ["own"] })).lists;
        await tandem.watch(w, list);
        w.innerHTML = list.items.map(({ item_id }) => `<p data-item-id="${item_id}">card`).join("");
        await tandem.watch(w, list);""",
    )
    assert page.evaluate("errors") == ["watch() found no card with a data-item-id of its list"]
    page.locator("p").nth(1).dispatch_event("click")
    assert sent_after(page, 5000) == ["click", "impression"]

    def counted():
        total = server.http.get("/reports", params={"placement": "own"}).json()["total"]
        return [total[name] for name in ("served", "seen", "clicks")]

    eventually(lambda: counted() == [1, 1, 1])


def test_a_holdout_gets_the_shops_own_widget(shop, server):
    server.http.put("/placements/held", json={}).raise_for_status()
    variants = [{"name": "control", "weight": 1}, {"name": "none", "weight": 99, "show": False}]
    experiment = {"placements": ["held"], "variants": variants}
    server.http.put("/experiments/held", json=experiment).raise_for_status()
    page = opened(shop, WIDGET.replace("home", "held") + '<p data-tandem-holdout="held" hidden>Own')
    eventually(lambda: run(page, "tandem.reset(); return (await tandem.mount())[0].holdout"))
    server.http.delete("/experiments/held")
    expect(page.get_by_text("Own")).to_be_visible()
    expect(page.locator("#w")).to_be_hidden()
    expect(page.locator("#w")).to_have_attribute("data-tandem-variant", "none")
    assert sent_after(page, 5000) == []
