import pytest

from models.data.readers.reading import ReadOptions, read_shop


@pytest.fixture
def read(tmp_path):
    """Save the given text or bytes as files, and read them."""

    def save(content, name):
        if content is None:
            return None
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(events=None, items=None, suffix=".csv", **options):
        paths = save(events, f"events{suffix}"), save(items, f"items{suffix}")
        reading = read_shop(*paths, ReadOptions(**options))
        for file in filter(None, (reading.account.events, reading.account.items)):
            assert file.rows == file.used + file.skipped.total(), "a row went unaccounted for"
        return reading

    return read
