"""One module for each command, whose `register(app)` adds it."""
