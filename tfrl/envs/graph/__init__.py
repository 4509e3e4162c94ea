"""Envs written in TensorFlow ops, which train without leaving the device."""
