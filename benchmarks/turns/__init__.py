"""The cost of long conversations and loops, beside the tools that also store them."""
