"""The tools that the passes build IR with. None is a pass of its own."""
