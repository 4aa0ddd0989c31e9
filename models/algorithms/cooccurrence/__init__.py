"""Counts of what follows what, with repeat signals."""
