"""Generated samples, for the demo and the tutorial."""
