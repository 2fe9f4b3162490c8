"""What is known of each key besides its symbols, as traits for waits and targets to weigh."""
