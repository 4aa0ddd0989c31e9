from ipaddress import ip_network

import pytest
from starlette.exceptions import HTTPException

from service.api import rates
from service.api.rates import RateLimit, client_address


def test_a_bucket_refills_with_time():
    limit = RateLimit(60)
    limit.spend("a", 60, now=0)
    with pytest.raises(HTTPException) as refusal:
        limit.spend("a", 10, now=4)
    assert refusal.value.headers == {"Retry-After": "6"}
    limit.spend("b", 60, now=4)
    limit.spend("a", 10, now=10)


def test_only_the_latest_callers_are_remembered(monkeypatch):
    monkeypatch.setattr(rates, "MAX_CALLERS", 2)
    limit = RateLimit(1)
    for caller in "abca":
        limit.spend(caller, 1, now=0)
    with pytest.raises(HTTPException):
        limit.spend("c", 1, now=0)


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("192.0.2.1", ["192.0.2.9"], "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.9, 192.0.2.1", "10.0.0.2"], "192.0.2.1"),
        ("::ffff:10.0.0.1", ["192.0.2.1:443"], "192.0.2.1"),
        ("10.0.0.1", ["[2001:db8::7]:443"], "2001:db8::/64"),
        ("10.0.0.1", ["unknown"], "10.0.0.1"),
        ("10.0.0.1", [], "10.0.0.1"),
    ],
)
def test_forwarding_is_believed_from_trusted_proxies_alone(peer, forwarded, expected):
    assert client_address(peer, forwarded, [ip_network("10.0.0.0/8")]) == expected
