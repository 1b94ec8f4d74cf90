"""Faults in what agents know and say."""

DETECTORS = ()
