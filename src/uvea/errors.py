"""Errors that a user can mend. The command line prints them without a traceback."""


class UveaError(Exception):
    """A wrong call or bad input. The message names the file, the cause and the remedy."""


class MissingExtraError(UveaError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f"{feature} needs the '{extra}' extra. In uvea's folder, run: pip install '.[{extra}]'")
