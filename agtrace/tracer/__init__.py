"""The hot path: what runs inside the traced program."""
