import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError

from service.api.app import create_app
from service.settings import Settings

ORIGINS = ["https://*.shop.example", "https://plain.example:443", "http://other.example:443"]


@pytest.fixture(scope="module")
def http():
    """Preflights and /health need no worker, so none is started."""
    return TestClient(create_app(Settings(cors_origins=ORIGINS)))


@pytest.mark.parametrize(
    ("origin", "allowed"),
    [
        ("https://www.shop.example", True),
        ("https://a.b.shop.example", True),
        ("https://plain.example", True),
        ("http://other.example:443", True),
        ("http://other.example", False),
        ("https://shop.example", False),
        ("https://evilshop.example", False),
        ("https://www.shop.example.evil.example", False),
        ("https://www.shop.example:8443", False),
        ("http://www.shop.example", False),
    ],
)
def test_a_preflight_passes_for_the_listed_origins_alone(http, origin, allowed):
    asking = {
        "Origin": origin,
        "Access-Control-Request-Method": "PUT",
        "Access-Control-Request-Headers": "authorization,content-type,if-match,x-request-id",
    }
    response = http.options("/recommend", headers=asking)
    assert response.is_success == allowed
    assert response.headers.get("Access-Control-Allow-Origin") == (origin if allowed else None)


def test_head_is_answered_and_a_page_may_read_the_etag(http):
    response = http.head("/health", headers={"Origin": "https://plain.example"})
    assert response.status_code == 200
    assert "ETag" in response.headers["Access-Control-Expose-Headers"]


@pytest.mark.parametrize("origin", ["https://*shop.example", "https://a.*.example", "https://*"])
def test_a_wildcard_that_could_never_match_stops_the_start(origin):
    with pytest.raises(ValidationError, match="is not an origin"):
        Settings(cors_origins=[origin])
