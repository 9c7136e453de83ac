"""Model folders, the bundled ones, and inference sessions."""
