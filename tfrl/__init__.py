"""Reinforcement learning for TensorFlow 2 and Keras 3."""
