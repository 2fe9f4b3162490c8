"""The model of predict mode: it counts symbols, selects a map and predicts."""
