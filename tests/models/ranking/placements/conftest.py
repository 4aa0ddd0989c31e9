import pytest

from tests.models.ranking.placements.shops import camping_shop, snow_shop, trained


@pytest.fixture(scope="session")
def camping(tmp_path_factory):
    """Its catalogue says nothing of stock, as one that is made from order lines."""
    return trained(camping_shop(), tmp_path_factory.mktemp("camping"), has_items_file=False)


@pytest.fixture(scope="session")
def snow(tmp_path_factory):
    return trained(snow_shop(), tmp_path_factory.mktemp("snow"))
