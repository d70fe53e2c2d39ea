"""Choose the frame in which each target is fitted: see docs/variables.md.

`targets` settles the whole chain. `periodic` and `centres` serve an angle, and `orderings` and
`relative` a target that is compared with an input.
"""
