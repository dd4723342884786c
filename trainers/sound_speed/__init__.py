"""Networks that turn a scanner's signals into a sound-speed map, and their scores."""
