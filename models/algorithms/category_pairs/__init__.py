"""Which categories are bought in the same order, for products with few orders of their own."""
