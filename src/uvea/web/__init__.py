"""The browser's way in: the review page and reader studies. Needs the `web` extra."""

from uvea.errors import MissingExtraError

try:
    import fastapi  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise MissingExtraError("uvea serve", "web") from error

from uvea.web.server import Server, open_server

__all__ = ["Server", "open_server"]
