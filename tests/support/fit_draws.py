"""For tests in which Hypothesis draws the samples' seed, and the side to spoil."""

from fit_samples import DATA, SIM, errors, fit, rms, sample
from hypothesis import settings
from hypothesis import strategies as st

SEEDS, SIDES = st.integers(0, 10**6), st.sampled_from([SIM, DATA])
WEIGHT = ["sim_weight", "data_weight"]
few = settings(max_examples=6)


def seeded_pair(size, seed, **options):
    return [sample(size, side, seed=2 * seed + 10 + side, **options) for side in (SIM, DATA)]


def error(tables, **options):
    """No correction at all gives 0.49."""
    return rms(errors(fit(*tables, **options)))
