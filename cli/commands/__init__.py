"""One module for each command; `maskc.cli.main` says what such a module provides."""
