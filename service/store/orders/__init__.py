"""Keeps one order one, however many sources report it and whatever they call it and its buyer."""
