"""Replicas, whose spread is a map's statistical uncertainty: see docs/uncertainties.md."""
