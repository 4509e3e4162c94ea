"""Logged episodes: reading them from tables and Minari, and writing them there."""
