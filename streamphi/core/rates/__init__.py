"""Alerts for symbols that come too often, too seldom, or for the first time."""
