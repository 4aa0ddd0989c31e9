"""The model interface and the registry, then one folder for each model."""
