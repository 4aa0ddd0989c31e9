"""XML product feeds, RSS or Atom, as Google Merchant Center takes them."""

from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import polars as pl

from models.core.errors import DataError
from models.data.readers.limits import TableSize, check_columns
from models.data.readers.sheet import ROW

FEED = "XML feed"
_GOOGLE = "{http://base.google.com/ns/1.0}"


def read_feed(file: IO[bytes], path: Path) -> pl.DataFrame:
    """One row for each product of an XML feed, under the attribute names of the text feed."""
    products = []
    try:
        for _, element in ElementTree.iterparse(file):
            if _local_name(element) in ("item", "entry"):
                products.append(_attributes(element))
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DataError(f"{path} is not well-formed XML: {error}") from None
    if not any(products):
        raise DataError(f"{path} has no <item> or <entry>; XML is read as a Google Merchant feed")
    names = {name for product in products for name in product}
    check_columns(names, path)
    TableSize(path).add(len(products), len(names), sum(map(len, products)))
    return pl.DataFrame(products, infer_schema_length=None).with_row_index(ROW, 1)


def _attributes(product: ElementTree.Element) -> dict[str, str]:
    found: dict[str, str] = {}
    # Google's own elements come first, so that g:id beats Atom's id.
    for element in sorted(product, key=lambda element: not element.tag.startswith(_GOOGLE)):
        name, text = _local_name(element), (element.text or element.get("href", "")).strip()
        if text and not len(element):
            if name == "product_type" and name in found:
                found[name] += f"|{text}"
            found.setdefault("description" if name == "summary" else name, text)
    return found


def _local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
