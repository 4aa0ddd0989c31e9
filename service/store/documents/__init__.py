"""The shop's own configuration: placements and merchandising rules, with their versions."""
