"""The run folder, its checkpoints and TensorBoard logs, and the progress display."""
