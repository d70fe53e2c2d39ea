"""Steps 4 and 7: from a location and a width to all of the quantiles."""
