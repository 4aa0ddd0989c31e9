"""Limits on one item's labels, the same in a file and over HTTP.

A category is indexed once for each of its ancestors, so memory grows with the square of its depth.
"""

from collections.abc import Sequence

MAX_LABELS = 1000  # categories, and likewise tags
MAX_CATEGORY_DEPTH = 20  # Google's and Shopify's taxonomies are under ten levels deep
MAX_CATEGORY_LEVELS = 3000  # in all of an item's categories together


def check_categories(paths: Sequence[str]) -> None:
    """Raise a ValueError that names the limit which one item's categories pass."""
    if len(paths) > MAX_LABELS:
        raise ValueError(f"an item may have {MAX_LABELS:,} categories, not {len(paths):,}")
    depths = [path.count(">") + 1 for path in paths]
    if (deepest := max(depths, default=0)) > MAX_CATEGORY_DEPTH:
        raise ValueError(f"a category may be {MAX_CATEGORY_DEPTH} levels deep, not {deepest:,}")
    if sum(depths) > MAX_CATEGORY_LEVELS:
        raise ValueError(
            f"an item's categories may have {MAX_CATEGORY_LEVELS:,} levels in all, "
            f"not {sum(depths):,}"
        )


def check_tags(tags: Sequence[str]) -> None:
    if len(tags) > MAX_LABELS:
        raise ValueError(f"an item may have {MAX_LABELS:,} tags, not {len(tags):,}")
