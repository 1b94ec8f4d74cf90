"""The parts of `call.py`."""
