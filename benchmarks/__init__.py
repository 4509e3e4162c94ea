"""Benchmarks of tfrl beside other libraries. Run them from the repository's root."""
