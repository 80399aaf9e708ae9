"""What visitors send: checked against the limits, and read."""
