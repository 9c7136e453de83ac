"""Align two pictures of a retina, and know when that failed."""
