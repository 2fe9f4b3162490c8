"""The alert for a single event that is out of place, or that came at the wrong hour."""
