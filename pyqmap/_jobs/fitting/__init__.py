"""From a job to a map and its report."""
