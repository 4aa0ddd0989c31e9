"""The smallest whole model: it counts which product comes right after which. Copy it to start."""
