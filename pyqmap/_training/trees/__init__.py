"""The learner `Trees`. docs/default-fit.md derives its default, which starts in `default.py`."""
