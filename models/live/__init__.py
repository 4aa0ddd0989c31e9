"""What shoppers did since a bundle was trained, and the statistics that ranking reads from it."""
