"""The live catalogue."""
