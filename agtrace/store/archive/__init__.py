"""Runs as Parquet files in a folder or a bucket, which many hosts add to. See docs/archive.md."""
