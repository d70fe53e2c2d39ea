"""From the user's tables to a `Source` of rows for each sample."""
