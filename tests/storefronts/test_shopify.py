"""docs/go-live.md, followed from Shopify's exports to a credited sale with nothing but pasting."""

import re
import shlex
import subprocess
from pathlib import Path

import jwt
import pytest
from playwright.sync_api import expect

from tests.service.calls import tandem
from tests.service.servers import Server, environment, eventually
from tests.service.static.conftest import installed
from tests.service.static.sites import events_of, ids_in
from tests.storefronts import shopify_shop
from tests.storefronts.shopify_shop import REGULAR, WEBHOOK_SECRET

GUIDE = Path(__file__).parents[2] / "docs/go-live.md"
LISTS = {
    "index": [{"Shows": "Buy again"}, {"Shows": "Picked for this shopper"}],
    "product": [
        {"Shows": "Goes with this product", "Heading": "<b>Goes well</b>", "Products": 2},
        {"Shows": "Like this product", "Products": 2},
    ],
    "cart": [{"Shows": "Goes with the cart"}],
}


@pytest.fixture(scope="module", autouse=True)  # before Playwright takes the event loop
def server(tmp_path_factory):
    """The guide's first three blocks: the settings, the import and training, and serving."""
    if subprocess.run([installed("ruby"), "-rliquid", "-e", ""], capture_output=True).returncode:
        pytest.skip("the Liquid gem is not installed")
    settings, training, serving = re.findall(r"```sh\n(.*?)```", GUIDE.read_text("utf-8"), re.S)[:3]
    folder = tmp_path_factory.mktemp("shop")
    shopify_shop.write_exports(folder)
    script = f"set -e\n{settings}env -0"
    output = subprocess.check_output(
        ["sh", "-c", script], cwd=folder, env=environment({}), text=True
    )
    variables = dict(re.findall(r"(TANDEM_\w+)=([^\0]*)", output))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in variables.items():
            patch.setenv(name, value)
        for line in training.splitlines():
            _, *words = shlex.split(line, comments=True)
            tandem(*words, *(["--models", "rules"] if "train" in words else []))  # the quickest
    assert serving.startswith("tandem serve")
    with Server(
        folder / "artifacts", variables | {"TANDEM_SHOPIFY_SECRET": WEBHOOK_SECRET}
    ) as server:
        yield server


@pytest.fixture
def shop(server):
    footer = {
        "Tandem's address": server.url,
        "Token secret": server.env["TANDEM_TOKEN_SECRET"],
        "E-mail key": server.env["TANDEM_EMAIL_KEY"],
    }
    with shopify_shop.running_shop(footer, LISTS) as shop:
        yield shop


def widget(page, placement):
    found = page.locator(f"[data-tandem-placement={placement}]")
    expect(found).to_be_visible()
    return found


def kinds_of(server, user_id):
    return [(kind, item) for kind, item, _ in events_of(server, user_id)]


def test_a_guest_clicks_a_list_and_the_sale_is_credited_to_it(page, shop, server):
    page.goto(f"{shop.url}/products/green-tent")
    goes_well = widget(page, "complements")
    expect(goes_well.locator("h2")).to_have_text("<b>Goes well</b>")
    assert all("tent" in one.lower() for one in ids_in(widget(page, "similar")))
    goes_well.get_by_role("link", name="Green Stove €40.00").click()
    page.wait_for_url(f"{shop.url}/products/green-stove")
    widget(page, "complements")
    guest = eventually(lambda: shop.attributes.get("_tandem_guest"))

    page.get_by_role("button", name="Add").click()
    eventually(lambda: ("cart", "green-stove") in kinds_of(server, guest))
    page.goto(f"{shop.url}/cart")
    assert "green-stove" not in ids_in(widget(page, "cart"))
    shop.check_out(2001, {"id": 7050, "email": "new@example.com"})

    report = server.http.get("/reports?placement=complements").json()["total"]
    assert [report[name] for name in ("clicks", "carts", "orders", "revenue")] == [1, 1, 1, 40]
    assert [kind for kind, _ in kinds_of(server, "7050")] == ["view", "view", "cart", "purchase"]
    assert server.http.get("/status").json()["unknown_items"]["samples"] == []


def test_a_customer_has_their_imported_past_before_and_after_ordering_again(page, shop, server):
    shop.customer = REGULAR
    page.goto(shop.url)
    assert ids_in(widget(page, "buy-again")) == ["red-mug"]
    assert not any(secret in page.content() for secret in list(shop.footer.values())[1:])

    page.goto(f"{shop.url}/products/blue-tent")
    widget(page, "similar")
    for button in ("Add", "Remove", "Add"):
        with page.expect_response(
            lambda r: "cart" in (r.request.post_data or "") and "/events" in r.url
        ):
            page.get_by_role("button", name=button).click()
    shop.cart.append("grey-tent")  # its sizes have no SKUs
    shop.check_out(2002, REGULAR)
    assert kinds_of(server, REGULAR["id"])[-4:] == [
        ("view", "blue-tent"),
        ("cart", "BLUE-TENT-L"),
        ("purchase", "BLUE-TENT-L"),
        ("purchase", "grey-tent/Large"),
    ]
    page.goto(shop.url)
    assert ids_in(widget(page, "buy-again")) == ["red-mug"]


def test_nothing_is_kept_or_sent_without_consent(page, shop, server):
    page.context.add_cookies([{"name": "consent", "value": "no", "url": shop.url}])
    posted = []
    page.on("request", lambda request: posted.append(request.url.removeprefix(server.url)))
    page.goto(f"{shop.url}/products/red-tent")
    widget(page, "similar")
    page.get_by_role("button", name="Add").click()
    eventually(lambda: shop.cart)
    kept = "localStorage.length + sessionStorage.length"
    assert page.evaluate(kept) == 0
    assert not {"/events", "/sessions"} & set(posted)

    page.evaluate("answerBanner('yes')")
    guest = eventually(lambda: shop.attributes.get("_tandem_guest"))
    assert kinds_of(server, guest) == [("view", "red-tent")]
    page.evaluate("answerBanner('no')")
    eventually(lambda: shop.attributes == {"_tandem_guest": ""})
    assert page.evaluate(kept) == 0


def test_liquid_signs_what_a_jwt_library_accepts(shop):
    del shop.footer["E-mail key"]
    for number in range(40):  # enough for every hex digit in every place of a group
        shop.customer = {"id": 10**number}
        token = re.search(r'const token = "(.*)";', shop.page("/cart"))[1]
        assert jwt.decode(token, shop.footer["Token secret"], ["HS256"])["sub"] == str(10**number)
