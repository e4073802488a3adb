"""Tests against other programs, most from conda-forge. `./dev peers` runs them, and `./dev test` does not."""
