"""The live counts behind /trending."""
