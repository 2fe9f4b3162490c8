"""Every sentence that a person reads. The terminal and the pages only lay them out.

`layout` has the parts that reports are made of, and `wording` the words for numbers and states.
`alerts`, `forecasts`, `keys`, `maps`, `plots`, `sessions` and `targets` each word one subject.
`replay` puts them together for a file, and `live` and `overview` for the daemon's page.
"""
