"""Step 1: the units in which a target is fitted, chosen by a quick trial."""
