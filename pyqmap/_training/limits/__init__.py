"""The values that results must not pass, for any learner: see docs/variables.md.

`ends` tells whether a sample stops, and `cuts` whether both seem to have been cut there.
"""
