"""From the checks' results to what a reader sees: the summary, the figures and the page."""
