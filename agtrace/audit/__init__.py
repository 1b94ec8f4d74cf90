"""Finds coordination faults in a run, and proves each with its events."""
