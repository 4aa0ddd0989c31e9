import pytest

from tests.service.static.console.using import settle


@pytest.fixture
def visit(page, demo):
    """Opens a page of the console. Afterwards the service has no documents again."""

    def open_page(address):
        page.goto(f"{demo.url}/#/{address}")
        settle(page)
        return page

    yield open_page
    for kind in ("experiments", "merchandising", "placements"):
        for document in demo.http.get(f"/{kind}").json()[kind]:
            if document["version"]:
                demo.http.delete(f"/{kind}/{document['name']}").raise_for_status()
