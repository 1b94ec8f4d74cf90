"""Runs programs: to record them, and again against a recording.

`program` is the half that runs inside the replayed process, and never loads the store.
"""
