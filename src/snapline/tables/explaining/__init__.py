"""Put a fitted model into words."""
