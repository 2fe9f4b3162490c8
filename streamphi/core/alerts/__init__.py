"""The alert book: what stands, and each alert's id."""
