"""Findings for CI systems: their report formats, and a baseline of accepted findings."""
