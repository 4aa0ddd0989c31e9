"""Shoppers: their events, the merges of their ids, and their erasures."""

from service.store.errors import MergeConflictError

__all__ = ["MergeConflictError"]
