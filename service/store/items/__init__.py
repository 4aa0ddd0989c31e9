"""The live catalogue."""

from service.store.items.rules import Items

__all__ = ["Items"]
