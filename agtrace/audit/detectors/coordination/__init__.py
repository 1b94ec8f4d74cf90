"""Faults in how agents share state and messages."""

DETECTORS = ()
