"""The live counts behind /trending."""

from service.store.trends.rules import Trends

__all__ = ["Trends"]
