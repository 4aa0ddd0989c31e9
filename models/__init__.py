"""Files in, ranked items out. Knows nothing of HTTP or of the store."""
