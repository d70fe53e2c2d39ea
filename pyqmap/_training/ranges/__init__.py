"""A target's bounds, atoms and grid."""
