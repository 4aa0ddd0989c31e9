import pytest

from tests.released.fixtures import frozen_clock


@pytest.fixture(scope="module", autouse=True)
def clock():
    """Every test here runs at the moment at which the answers were recorded."""
    with frozen_clock():
        yield
