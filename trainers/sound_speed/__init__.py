"""From a ring's signals to the sound-speed map: networks, inversion and their scores."""
