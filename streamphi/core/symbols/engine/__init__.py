"""The compiled path of one event, and the arrays that it works in."""
