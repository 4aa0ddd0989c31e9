"""A running summary of the events that arrive, which shows whether a shop sends them well."""
