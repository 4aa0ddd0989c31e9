"""`tandem train` and the live catalogue."""

import time

import polars as pl
import pytest

from models.bundle.manifest import current_version
from models.core.errors import DataError
from models.data.writing import write_events, write_items
from tests.service.calls import in_process, tandem, upsert
from tests.service.deployments import copy_artifacts


def test_a_cut_file_needs_the_flag_and_then_wins_against_a_fast_clock(
    artifacts, sample_shop, products, tmp_path, monkeypatch
):
    folder, file = copy_artifacts(artifacts, tmp_path), tmp_path / "items.csv"
    cut = sample_shop.items.filter(pl.col("item_id").is_in(products[:20]))
    write_items(cut.with_columns(price=0.01), file)
    good, command = current_version(folder), ["train", "--items", file, "--out", folder]
    lacking = f"lacks {len(sample_shop.items) - 20} of .* --allow-retire"

    with pytest.raises(DataError, match=lacking):  # by the active bundle, as there is no store
        tandem(*command)
    with in_process(folder, folder) as http, monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda real=time.time: real() + 3600)
        upsert(http, products[0], price=5)
    with pytest.raises(DataError, match=lacking):
        tandem(*command)
    with pytest.raises(DataError, match=lacking):
        tandem("import", "--items", file, "--replace", "--artifacts", folder)
    assert current_version(folder) == good

    write_events(sample_shop.events.head(50), tmp_path / "events.csv")
    tandem(*command, "--allow-retire", "--events", tmp_path / "events.csv", "--models", "rules")
    with in_process(folder, folder) as http:
        assert http.get(f"/items/{products[0]}").json()["price"] == 0.01
        assert http.get(f"/items/{products[20]}").status_code == 404
