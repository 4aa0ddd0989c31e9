"""The learned ranker behind `auto`, and what is stored with it."""
