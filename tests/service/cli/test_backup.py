import pytest

from models.core.errors import TandemError
from tests.released.fixtures import recorded, restore_redis, unpack_sqlite
from tests.released.stores import exported, using_store, without_additions
from tests.service.calls import history, in_process, post, tandem, view


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_released_store_moves_to_the_other_kind(kind, redis_server, tmp_path):
    urls = {"sqlite": f"sqlite:///{tmp_path}/store.db", "redis": redis_server.url}
    source, prefix = urls.pop(kind), tmp_path.name
    if kind == "sqlite":
        unpack_sqlite(tmp_path)
    else:
        restore_redis(redis_server.client, prefix)
    with using_store(source, prefix):
        tandem("backup", tmp_path / "backup.gz")
    with using_store(*urls.values(), prefix):
        tandem("restore", tmp_path / "backup.gz")
        expected = recorded(f"store-{kind}-answers")["export"]
        assert without_additions(exported(tmp_path), expected) == expected


def test_both_commands_work_beside_a_running_service(artifacts, tmp_path):
    file, other = tmp_path / "backup.gz", tmp_path / "other"
    with in_process(artifacts, tmp_path) as http:
        post(http, "/events", events=[view("ann", "a"), view("bob", "b")])
        tandem("backup", file, "--artifacts", tmp_path)
        http.delete("/users/ann")
        post(http, "/events", events=[view("bob", "c")])
        tandem("restore", file, "--artifacts", tmp_path)
        assert (history(http, "ann"), history(http, "bob")) == ([], ["b", "c"])
    assert file.stat().st_mode & 0o077 == 0

    for line, message in [
        (["backup", file, "--artifacts", other], "there is no store"),
        (["backup", tmp_path / "store.db", "--artifacts", tmp_path], "the store itself"),
        (["backup", other / "backup.gz", "--artifacts", tmp_path], "cannot write"),
        (["restore", other / "backup.gz", "--artifacts", other], "there is no backup"),
    ]:
        with pytest.raises(TandemError, match=message):
            tandem(*line)
    assert not other.exists()
