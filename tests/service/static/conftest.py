"""A real Chromium that can reach nothing but the tests' own servers."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
expect.set_options(timeout=20_000)


# Not for the whole session: Playwright holds this thread's event loop, which async tests need.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=LOOPBACK_ONLY)


@pytest.fixture
def page(browser):
    """Fails its test on an uncaught error, an alert, or a request to another host."""
    with browser.new_context(viewport={"width": 1360, "height": 900}, locale="en-GB") as context:
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert not faults
    assert not [url for url in urls if not url.startswith("http://127.0.0.1:")]


@pytest.fixture(scope="module")
def own_artifacts(artifacts, tmp_path_factory):
    return shutil.copytree(artifacts, tmp_path_factory.mktemp("browser") / "artifacts")


@pytest.fixture
def hostile_item(server):
    """A product whose every field would run, if a page took it for HTML."""
    item = {
        "item_id": "x'\"><img src=x onerror=alert(1)>$(echo)",
        "title": "<script>alert(2)</script><img src=x onerror=alert(3)>",
        "brand": "<b onmouseover=alert(4)>Hostile</b>",
        "categories": ["<svg onload=alert(5)"],
        "url": " JavaScript:alert(6)",
        "image_url": "javascript:alert(7)",
    }
    server.http.post("/items", json={"items": [item]}).raise_for_status()
    yield item
    server.http.post("/items", json={"items": [item | {"in_stock": False}]})
