"""The half of replay that runs inside the replayed program."""
