"""Thumb: `decode` turns bytes into text, and `syntax` text into effects, by the `table`."""
