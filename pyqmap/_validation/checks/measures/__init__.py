"""The statistics that checks are built from, and the limits that they are held to."""
