"""What the commands tell people and programs about a proof."""
