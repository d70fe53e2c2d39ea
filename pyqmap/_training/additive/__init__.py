"""Step 2: sums of effects, found by Newton steps under Bayesian priors."""
