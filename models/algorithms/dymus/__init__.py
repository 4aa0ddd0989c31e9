"""DyMuS and DyMuS+: a GRU for each event type, joined by dynamic routing."""
