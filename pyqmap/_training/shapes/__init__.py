"""Steps 4 and 6: from a location and a width to all of the quantiles."""
