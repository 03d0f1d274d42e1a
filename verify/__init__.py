"""The checkers. They import the IR and never a pass."""
