"""The run folder, with its checkpoints and logs."""
