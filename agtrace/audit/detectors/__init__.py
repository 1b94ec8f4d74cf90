"""One detector a file: a plain function from a `History` to its findings."""
