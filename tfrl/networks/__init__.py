"""Keras models: encoders, memory, action distributions, policies and critics."""
