"""The default fit: what the samples have in common is learnt once, and their difference apart.

docs/fitting.md explains the method. From the bottom up:

- `censoring` and `spaces` put a target on a scale where it is easy to fit;
- `pool` joins the samples' rows, and `terms` lists the curves and sheets to fit to them;
- `smoother` fits one such term, and `boosting` adds trees for what the terms miss;
- `regression` drives both to move a `surface`, which is a common function and a difference;
- `trunk`, `quantiles` and `shares` fit surfaces by Newton steps, each of which is a regression;
- `export` turns surfaces into forests.

Products go through `einsum` and not BLAS, whose sums can depend on its number of threads.
"""
