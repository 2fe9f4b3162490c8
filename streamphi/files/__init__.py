"""Files as people save them, read as events in memory that doesn't grow with the file.

`source` opens a file, and `tables`, `objects` and `xes` find its rows. `spellings` settles how
their times are written, `timestamps` reads and orders those, `readings` puts numbers into bins, and
`events` puts the steps together. `recordings` reads recorded MQTT messages, `homeassistant` the
History panel's download, and `decoding` passes either through the config's inputs, with the
edges that `recorded_bins` finds. `shapes` and `stats` look for signs of a file that was misread.
"""
