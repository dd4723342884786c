"""Sound-speed map in, signals out."""
