"""Synthetic images, and the tests that they are no copies of patients."""
