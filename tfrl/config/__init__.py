"""Typed settings, YAML and presets. Nothing here imports TensorFlow."""
