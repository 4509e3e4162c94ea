"""Defaults, checks and `tfrl check`. Nothing here imports TensorFlow or names an algorithm."""
