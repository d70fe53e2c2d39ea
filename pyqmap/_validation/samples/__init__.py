"""From the user's tables to weighted columns that can be compared. Nothing here judges them."""
