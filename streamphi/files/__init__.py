"""Files as people save them, read as events in memory that doesn't grow with the file.

`source` opens a file and `events` tells its format. `tables`, `objects`, `xes` and `homeassistant`
find its rows, and `recordings` its MQTT messages. `rows` makes a message of each row, for the input
that `inputs` chooses. `decoding` passes all messages through the daemon's own decoder.
"""
