"""Functions from the sections of an older snapshot to today's."""
