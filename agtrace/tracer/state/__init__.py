"""Watches state: who read which version of a key, and who changed it."""
