"""From machine IR to source files."""
