"""Old import paths, until their users have moved."""

from service.store.items.records import FIELDS, Record, change, decode, removal

__all__ = ["FIELDS", "Record", "change", "decode", "removal"]
