"""From a model to results: lay it out as a plan, and run a backend's kernels on it."""
