"""The default store: one file, shared by the workers of one machine."""
