"""From a shop's files, as its platform exports them, to the events and items tables."""
