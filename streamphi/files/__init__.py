"""Files as people save them, read as events in memory that doesn't grow with the file.

`members` finds a history's files, `source` opens each, and `formats` calls the reader that finds
its rows or its MQTT messages. `joining` makes several files one. `rows` makes a message of each
row, for the input that `inputs` chooses, and `decoding` passes all messages through the daemon's
own decoder. `playback` has a stream learn the events.
"""
