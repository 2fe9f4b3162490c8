"""Alerts for what failed to happen: a silence, a stalled key or a symbol that stopped."""
