"""Spaces, Gymnasium envs behind TensorFlow ops, and envs written in TensorFlow."""
