import pytest

from tests.service.calls import in_process, plain_products
from tests.service.servers import RedisServer, redis_cluster


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def http(artifacts, tmp_path_factory):
    """An open service, which one module's tests share."""
    with in_process(artifacts, tmp_path_factory.mktemp("store")) as client:
        yield client


@pytest.fixture(scope="module")
def frozen(artifacts, tmp_path_factory):
    """The same without live learning, which could change a list between two that are compared."""
    with in_process(artifacts, tmp_path_factory.mktemp("store"), live_events=0) as client:
        yield client


@pytest.fixture(scope="session")
def products(sample_shop):
    return plain_products(sample_shop)
