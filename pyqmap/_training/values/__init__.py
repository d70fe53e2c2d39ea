"""A term for each value of a control that has many: see "Many values" in docs/default-fit.md."""
