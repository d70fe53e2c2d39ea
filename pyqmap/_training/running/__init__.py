"""Threads, executors and the progress bar."""
