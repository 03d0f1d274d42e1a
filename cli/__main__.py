"""`python -m maskc.cli` is `maskc`."""

from maskc.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
