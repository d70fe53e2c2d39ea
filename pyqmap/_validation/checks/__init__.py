"""The checks of the closure report: a file for each, listed in `findings.CHECKS`."""
