"""The passes on the plain IR, before any sharing is chosen."""
