import pytest

from models.bundle import versions
from models.bundle.manifest import MANIFEST, current_version


@pytest.mark.parametrize(
    ("steps", "active", "withdrawn"),
    [
        ("abc", "c", ""),
        ("abc<", "b", "c"),
        ("abc<<", "a", "bc"),
        ("ab<c", "c", "b"),
        ("ab<b", "b", ""),
        ("abca", "a", "bc"),
        ("abca<", "c", ""),
        ("abcad", "d", "bc"),
    ],
)
def test_a_return_withdraws_the_bundles_that_came_between(tmp_path, steps, active, withdrawn):
    for version in "abcd":
        (tmp_path / version).mkdir()
        (tmp_path / version / MANIFEST).touch()
    for step in steps:
        if step == "<":
            versions.roll_back(tmp_path)
        else:
            versions.promote(tmp_path, step)
    assert current_version(tmp_path) == active
    assert versions.withdrawn_versions(tmp_path) == set(withdrawn)
