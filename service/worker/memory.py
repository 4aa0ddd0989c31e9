"""Gives memory back after a bundle or a catalogue has been replaced."""

import ctypes
import gc
from contextlib import suppress


def release_memory() -> None:
    gc.unfreeze()
    gc.collect()
    # Else each later full collection would walk the whole catalogue, and stall requests.
    gc.freeze()
    # glibc keeps freed pages for itself until it is asked. Other C libraries lack the call.
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)
