"""Generated images with exact truth."""
