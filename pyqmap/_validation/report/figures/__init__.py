"""A report's figures, a file for each kind. Nothing here touches pyplot or the user's settings."""
