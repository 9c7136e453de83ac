"""One recipe for each task or published method."""
