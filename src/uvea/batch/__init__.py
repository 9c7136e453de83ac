"""Many images: workers, resuming, and a folder of results."""

from uvea.batch.run import Summary, analyze_folder

__all__ = ["Summary", "analyze_folder"]
