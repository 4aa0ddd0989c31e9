"""Each shopper's latest events, in the order of their changes, for workers to follow."""
