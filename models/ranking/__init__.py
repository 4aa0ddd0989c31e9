"""Eligibility, new items, the blend, and the Recommender that joins them."""
