"""What a map does to one sample: the numbers of the impact report."""
