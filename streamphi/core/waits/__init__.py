"""How long until something happens: one hazard for each thing awaited. Start at `curve.py`."""
