"""Finds secrets and masks them, before anything is written."""
