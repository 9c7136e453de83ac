"""Fundus photographs: one image in, one typed result out."""
