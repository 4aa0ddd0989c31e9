"""The one training loop, and the pipeline that makes a bundle."""
