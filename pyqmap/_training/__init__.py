"""From samples, or from Boosters that users trained, to a model."""
