"""HTTP clients. Each only moves bytes; `exchange` records and serves them."""
