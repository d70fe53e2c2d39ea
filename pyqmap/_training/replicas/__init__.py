"""Replicas, whose spread is a map's statistical uncertainty: see docs/replicas.md."""
