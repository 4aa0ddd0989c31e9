"""The HTTP API, the store and the command line."""
