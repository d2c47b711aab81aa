"""Sets: one file for each kind of shape."""
