"""The text vectors of new items."""
