"""Errors that a user can mend. The command line prints them without a traceback."""


class UveaError(Exception):
    """A wrong call or bad input. The message names the file, the cause and the remedy."""


class ConflictError(UveaError):
    """The call does not fit how things stand now, as when a page is out of date."""


class StorageError(UveaError):
    """The call was right, but the disk did not take it."""


class MissingExtraError(UveaError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. In uvea's folder, run: pip install '.[{extra}]'"
        )
