"""The ways in which experience reaches the update."""
