"""The map that goes only a share of the way, or further: see "Scaling a map" in docs/method.md."""
