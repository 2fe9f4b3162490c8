"""How reports are laid out: in a terminal, on the daemon's page, and in a replay's HTML file."""
