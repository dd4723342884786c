"""Sources to rows, and rows to shards under MPI."""
