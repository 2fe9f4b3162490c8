"""What a model says: predictions, forecasts and the map report."""
