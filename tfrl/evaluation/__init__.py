"""Scoring policies, recording them, and comparing runs."""
