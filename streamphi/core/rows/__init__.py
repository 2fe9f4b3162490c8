"""The batch of rows that every stage takes, and the sequencer that makes it."""
