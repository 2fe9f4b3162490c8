"""Patterns: steps in order within one key."""
