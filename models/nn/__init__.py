"""The training loop, batches, layers and export, which every network shares."""
