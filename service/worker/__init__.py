"""What one worker holds in memory, and the background work that keeps it current."""
