"""Show a photograph as another camera would have, or as an angiogram, and check that the anatomy is kept."""
