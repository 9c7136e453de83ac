"""Find and read files into one image type."""
