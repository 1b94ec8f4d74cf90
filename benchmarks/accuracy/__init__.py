"""Runs generated teams, healthy or with one planted fault, and scores the audit on them."""
