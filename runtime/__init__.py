"""Sources that are copied beside the generated code."""
