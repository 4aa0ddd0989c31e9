"""Shoppers: their events, the merges of their ids, and their erasures."""
