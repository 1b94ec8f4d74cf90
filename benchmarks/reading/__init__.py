"""What it costs to read a store: to fold it, audit it, compare it and move it."""
