"""Runs as Parquet files in a folder or a bucket, which many hosts add to. See docs/archive.md."""

import os

# Arrow's own allocator keeps what each reading thread has freed, which doubles a worker's size.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
