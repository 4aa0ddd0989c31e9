"""The `tandem` command."""

import gc

# Most of a start is imports, and at Python's default of 700 a sixth of it goes on collecting
# garbage that is not there.
gc.set_threshold(20_000)
