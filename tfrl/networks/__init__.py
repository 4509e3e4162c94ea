"""Keras models: normalisers, encoders, torsos, heads, policies and critics."""
