"""Starting or resuming a run, wiring it up, and its loop."""
