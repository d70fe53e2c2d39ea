"""From the user's tables to a `RowSource` for each sample."""
