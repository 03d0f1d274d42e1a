"""The shipped specs: all of the cryptography."""
