"""Tests against programs that only conda-forge has. `./dev peers` runs them, and `./dev test` does not."""
