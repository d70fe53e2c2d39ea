"""From a map and files to corrected files."""
