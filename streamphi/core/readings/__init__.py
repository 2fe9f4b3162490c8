"""Numbers as numbers: their forecasts, and the alert for abnormal ones."""
