"""Targets: their probabilities, their warnings and what comes before them."""
