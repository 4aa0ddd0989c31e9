"""One module for each use case. Routes and commands parse, authorise and call these."""
