import random
import re

import polars as pl
import pytest

from models.core.errors import DataError
from models.data import parts
from models.data.readers.reading import read_shop

PART = 300


def visits(count=330):
    """Rows that only make sense together, shuffled far apart."""
    rng, rows = random.Random(0), []
    for n in range(count):
        item, user, order = f"i{rng.randrange(40)}", f"u{rng.randrange(120)}", f"o{n}"
        seen = {"item_id": item, "event_type": "view", "price": str(rng.randrange(1, 4))}
        bought = seen | {"event_type": "purchase", "order_id": order}
        rows += rng.choice(
            [
                [seen | {"session_id": f"s{n}"}, seen | {"user_id": user, "session_id": f"s{n}"}],
                [bought | {"user_id": user}, bought | {"item_id": "extra", "user_id": "NULL"}],
                [bought | {"user_id": user}, bought | {"user_id": user, "event_type": "refund"}],
                [seen | {"user_id": user, "event_id": f"e{n}"}] * 2,
                [bought | {"billing_email": f"{u}@example.com"} for u in (user, user.upper())],
                [bought | {"user_id": user, "status": "pending"}, bought | {"item_id": "extra"}],
                [bought, seen | {"user_id": user, "event_type": "impression"}, seen],
                [seen | {"user_id": "everyone"}] * 3,
            ]
        )
    rng.shuffle(rows)
    rows[-1] = rows[-1] | {"quantity": "2"}  # a column that shows only in the last batch
    rows = [row | {"timestamp": str(1_700_000_000 + rng.randrange(50))} for row in rows]
    return pl.from_dicts(rows, infer_schema_length=None)


def save(table, path):
    if path.suffix == ".jsonl":
        path.write_text(re.sub(r',"\w+":null', "", table.write_ndjson()))
    elif path.suffix == ".csv":
        path.write_text(table.write_csv() + "Total,12\n")
    else:
        table.write_parquet(path)
    return path


def by_user(reading):
    return reading.shop.events.sort("user_id", maintain_order=True)


def report(reading):
    """Which of some ids are named as examples depends on the order of reading."""
    return sorted(re.sub(r"lacks \(.*? and", "", str(reading.account)).splitlines())


@pytest.mark.parametrize(
    ("suffix", "has_items"), [(".csv", True), (".jsonl", False), (".parquet", False)]
)
def test_a_file_in_parts_reads_as_it_does_whole(suffix, has_items, tmp_path, monkeypatch):
    events, items = save(visits(), tmp_path / f"events{suffix}"), tmp_path / "items.csv"
    items.write_text("item_id,title\n" + "".join(f"i{n},Thing\n" for n in range(30)))
    whole = read_shop(events, items if has_items else None)
    monkeypatch.setattr(parts, "PART_ROWS", PART)
    parted = read_shop(events, items if has_items else None, in_parts=True)

    users = [set(part["user_id"]) for part in parted.in_parts.parts]
    assert len(users) == 3
    assert sum(map(len, users)) == whole.shop.events["user_id"].n_unique()
    assert by_user(parted).equals(by_user(whole))
    assert parted.shop.items.equals(whole.shop.items)
    assert report(parted) == report(whole)
    assert "'everyone' has" in str(parted.account)
    assert parted.log_rows == whole.log.height


def test_order_lines_that_make_the_catalogue_are_read_whole(tmp_path, monkeypatch):
    lines = visits().with_columns(title=pl.col("item_id").replace("extra", "Postage"))
    events = save(lines, tmp_path / "events.csv")
    whole = read_shop(events, None)
    monkeypatch.setattr(parts, "PART_ROWS", PART)
    parted = read_shop(events, None, in_parts=True)
    assert parted.shop.events.equals(whole.shop.events)
    assert str(parted.account) == str(whole.account)


def test_an_error_in_a_late_part_names_its_row(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", PART)
    rows = [f"u{n},a,{'soon' if n == 700 else 1_700_000_000}\n" for n in range(2, 800)]
    (tmp_path / "events.csv").write_text("user_id,item_id,timestamp\n" + "".join(rows))
    with pytest.raises(DataError, match="row 700, column 'timestamp': 'soon' is not a time"):
        read_shop(tmp_path / "events.csv", None, in_parts=True)


def test_an_unusable_temporary_folder_is_named_as_the_cause(tmp_path, monkeypatch):
    events = save(visits(), tmp_path / "events.csv")
    monkeypatch.setattr(parts, "PART_ROWS", PART)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(DataError, match="set TMPDIR"):
        read_shop(events, None, in_parts=True)
