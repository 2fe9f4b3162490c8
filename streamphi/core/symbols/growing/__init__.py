"""Grows machines of any shape from the latest histories."""
