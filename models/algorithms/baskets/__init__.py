"""Which products are bought in the same order."""
