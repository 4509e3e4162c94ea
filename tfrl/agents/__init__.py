"""One file an algorithm, and the plumbing that they share."""
