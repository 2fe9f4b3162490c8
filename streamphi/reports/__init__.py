"""Every sentence that a person reads. The terminal and the pages only lay them out."""
