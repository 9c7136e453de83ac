"""Training: the only part of uvea that imports torch."""
