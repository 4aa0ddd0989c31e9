"""MEMBER: one graph expert for products that a shopper has visited, and one for the rest."""
