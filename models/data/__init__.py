"""Reading shop files, the catalogue and the sample shop."""
