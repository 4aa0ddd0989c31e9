"""Old import paths, until their users have moved."""

from service.store.errors import StoreUnavailableError
from service.store.items.protocol import Cursor
from service.store.users.protocol import Event, Sender

__all__ = ["Cursor", "Event", "Sender", "StoreUnavailableError"]
