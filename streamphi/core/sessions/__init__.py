"""A verdict for each session: what a key held as a whole, against the kinds that are normal."""
