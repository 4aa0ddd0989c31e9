"""Array types and operations, errors, and the base of all settings."""
