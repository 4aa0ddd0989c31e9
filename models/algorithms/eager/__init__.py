"""EAGER: one encoder, and two decoders that each generate the next item's code."""
