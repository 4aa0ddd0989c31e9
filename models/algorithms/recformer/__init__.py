"""Recformer: items and histories as text, so that new items can be scored."""
