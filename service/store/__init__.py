"""What workers share: events, the live catalogue, trends and text vectors."""
