"""The shop's own configuration: placements, rules and experiments, with their versions."""
