"""Reading users' files: listing them, and decoding pictures, arrays and tables."""
