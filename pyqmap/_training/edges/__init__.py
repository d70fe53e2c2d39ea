"""Step 2, continued: the places at which a function jumps."""
