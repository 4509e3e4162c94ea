"""Rollouts, the collect loop, replay buffers and their `tf.data` pipelines."""
