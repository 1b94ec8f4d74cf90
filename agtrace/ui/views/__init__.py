"""One module for each page or tab."""
