"""Lexical similarity: TF-IDF over hashed words and word pairs, in any script."""
