"""What each open key has done so far."""
