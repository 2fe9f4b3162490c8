"""The alert book, and the alert for an unusual event."""
