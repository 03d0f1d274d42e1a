"""Shows how an export was masked: line by line, as a graph, and as one page."""
