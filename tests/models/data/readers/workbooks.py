"""Writes the smallest xlsx files that a reader accepts."""

import io
import zipfile
from datetime import datetime, timedelta
from xml.sax.saxutils import escape

_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_DATE_STYLE = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'


def workbook(**sheets):
    names = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    parts = {
        "_rels/.rels": _relationships("officeDocument", book="xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_OFFICE}">'
        f"<sheets>{names}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": _relationships(
            "worksheet", **{name: f"worksheets/{name}.xml" for name in sheets}
        ),
        "xl/styles.xml": f"<styleSheet {_MAIN}>{_DATE_STYLE}</styleSheet>",
    }
    for name, rows in sheets.items():
        body = "".join(_row(number, cells) for number, cells in enumerate(rows, 1))
        parts[f"xl/worksheets/{name}.xml"] = (
            f"<worksheet {_MAIN}><sheetData>{body}</sheetData></worksheet>"
        )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, xml in parts.items():
            archive.writestr(path, xml)
    return content.getvalue()


def _relationships(kind, **targets):
    links = "".join(
        f'<Relationship Id="{name}" Type="{_OFFICE}/{kind}" Target="{target}"/>'
        for name, target in targets.items()
    )
    return f"<Relationships>{links}</Relationships>"


def _row(number, values):
    cells = [_cell(f"{chr(65 + n)}{number}", v) for n, v in enumerate(values) if v is not None]
    return f'<row r="{number}">{"".join(cells)}</row>'


def _cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    if isinstance(value, bool):
        return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
    if isinstance(value, datetime):
        days = (value - datetime(1899, 12, 30)) / timedelta(days=1)
        return f'<c r="{place}" s="1"><v>{days}</v></c>'
    return f'<c r="{place}"><v>{value}</v></c>'
