"""What each page's app starts from: its files, and errors as plain sentences."""

import json
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response

from uvea.errors import ConflictError, StorageError, UveaError

_HERE = Path(__file__).parent
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


def page_app(page: str) -> FastAPI:
    """No path in a request ever reaches the file system: the files are read once, here."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    paths = [*(_HERE / "static").iterdir(), _HERE.parent / "export/templates/base.css"]
    files = {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in paths if path.suffix in _TYPES}

    @app.get("/")
    async def index() -> Response:
        return await static(page)

    @app.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in files:
            return PlainTextResponse("There is no such file.", 404)
        content, media_type = files[name]
        return Response(content, media_type=media_type)

    @app.exception_handler(UveaError)
    async def explain(_: Request, error: UveaError) -> Response:
        status = 503 if isinstance(error, StorageError) else 409 if isinstance(error, ConflictError) else 400
        return PlainTextResponse(str(error).encode(errors="backslashreplace"), status)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return PlainTextResponse(f"{first['loc'][-1]!a}: {first['msg']}.", 400)

    return app


def as_json(value: Any) -> Response:
    """In ASCII, since not every file name is valid Unicode."""
    return Response(json.dumps(value, separators=(",", ":"), allow_nan=False), media_type="application/json")
