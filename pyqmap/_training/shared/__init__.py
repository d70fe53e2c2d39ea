"""The default fit: what the samples have in common is learnt once, and their difference apart.

docs/default-fit.md derives the method, and names the modules of each step. Start reading at
`quantiles.fit_quantiles`, or at `shares.fit_shares` for the share on an atom.
"""
