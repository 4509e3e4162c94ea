"""The training loop, and the ways in which experience reaches the update."""
