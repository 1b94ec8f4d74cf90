"""Python itself: clocks, chance, threads and tasks."""
