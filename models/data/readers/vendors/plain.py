"""A file of no known vendor, whose columns go by their usual names."""

from models.data.event_types import is_known_name
from models.data.readers.columns import EVENT_COLUMNS, ITEM_COLUMNS, usual_column
from models.data.readers.layout import Layout, headed
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import Sheet
from models.data.statuses import is_published

_CLOCK_ALONE = r"^[0-9]{1,2}:[0-9]{2}"


def _type_by_content(sheet: Sheet) -> dict[str, str]:
    """Find a column of event names by its values, or its views would be read as purchases."""
    if not headed(f"event type; {EVENT_COLUMNS['event_type']}")(sheet):
        for name in sheet.names:
            if (sample := sheet.sample(name)) and all(map(is_known_name, sample)):
                return {"event_type": name}
    return {}


def _check_clock(sheet: Sheet, _: ReadOptions) -> None:
    """A column `time` beside a date is the time of day only if it looks like one."""
    if sheet.has("time_of_day") and not sheet.table["time_of_day"].str.contains(_CLOCK_ALONE).all():
        sheet.table = sheet.table.drop("time_of_day")
        sheet.account.unused_columns.append(sheet.account.columns.pop("time_of_day"))


def _status_by_content(sheet: Sheet) -> dict[str, str]:
    """Words such as `draft` are clear. Numbers are not, since 2 is "off" on some platforms."""
    column = usual_column(sheet, "status", "product status; post status; state", sheet.names)
    words = sheet.table[column].drop_nulls().unique().to_list() if column else []
    is_clear = words and all(is_published(word) is not None for word in words)
    return {"status": column} if column and is_clear else {}


EVENTS = Layout("", [headed()], EVENT_COLUMNS, find=_type_by_content, step=_check_clock)
ITEMS = Layout("", [headed()], ITEM_COLUMNS, find=_status_by_content)
