"""The review page's requests."""

import getpass
import secrets
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Annotated, Any, Literal, cast

from fastapi import FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel, Field, FiniteFloat

from uvea.batch.folder import ANGLES, EYES, RESULTS
from uvea.errors import ConflictError, StorageError, UveaError
from uvea.review import tables
from uvea.review.outlines import MAX_POINTS
from uvea.review.record import FOLDER, Action, Marks
from uvea.web.app import as_json, page_app
from uvea.web.desk import Desk
from uvea.web.guard import MAX_UPLOAD_BYTES
from uvea.web.index import Entry, listing

_TABLES = {
    RESULTS: "A row for each image, as reviewed",
    ANGLES: "A row for each angle",
    EYES: "A row for each eye",
    tables.CHANGES: "Each changed value beside the automatic one",
    tables.DISC: "For uvea train disc --from disc",
    tables.ANTERIOR: "For uvea train anterior --from anterior",
}
_LISTINGS_KEPT = 32

_Pair = Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)]
_Outline = Annotated[list[_Pair], Field(max_length=MAX_POINTS)]


class _Drawn(BaseModel):
    disc: _Outline | None = None
    cup: _Outline | None = None
    spurs: dict[Literal["left", "right"], _Pair | None] | None = None
    spacing_mm: _Pair | None = None
    refraction: Literal["corrected", "raw"] | None = None

    def marks(self) -> Marks:
        return cast(Marks, {name: value for name, value in self if value is not None})


class _Edit(BaseModel):
    action: Action
    reviewer: Annotated[str, Field(max_length=100)]
    after: int
    marks: _Drawn = _Drawn()


def review_app(desk: Desk, reviewer: str | None) -> FastAPI:
    app, results = page_app("review.html"), desk.results
    listings: dict[str, list[Entry]] = {}
    with suppress(KeyError, OSError):  # a container's user may have no name
        reviewer = reviewer or getpass.getuser()

    def entries() -> list[Entry]:
        return list(results.current().entries.values())

    def counts() -> dict[str, Any]:
        reviews = [entry.review for entry in entries() if entry.score >= 0]
        return {"reviewable": len(reviews), "reviewed": len(reviews) - reviews.count(None)}

    @app.get("/api/folder")
    def folder() -> Response:
        path = results.out.resolve()
        told = {"name": path.name, "path": str(path), "reviewer": reviewer or "", "behind": results.behind}
        return as_json(told | {"max_upload_bytes": MAX_UPLOAD_BYTES})

    @app.get("/api/listings")
    def new_listing(search: str = "", review: str = "", find: str = "") -> Response:
        key, found = secrets.token_hex(8), listing(entries(), search, review)
        listings[key] = found
        for old in list(listings)[:-_LISTINGS_KEPT]:
            listings.pop(old, None)
        position = next((at for at, entry in enumerate(found) if entry.id == find), -1)
        return as_json({"listing": key, "length": len(found), "position": position} | counts())

    @app.get("/api/listings/{key}")
    def lines(
        key: str, start: Annotated[int, Query(ge=0)] = 0, count: Annotated[int, Query(ge=0, le=1000)] = 100
    ) -> Response:
        if (found := listings.get(key)) is None:
            raise ConflictError("This list is out of date. Reload the page.")
        return as_json([entry.line() for entry in found[start : start + count]])

    @app.get("/api/images/{id}")
    def describe(id: str) -> Response:
        return as_json(desk.describe(id))

    @app.get("/api/images/{id}/picture")
    def picture(id: str, full: bool = False) -> Response:
        return Response(desk.picture(id, full=full), media_type="image/jpeg")

    @app.post("/api/images/{id}/preview")
    def preview(id: str, drawn: _Drawn) -> Response:
        return as_json(desk.preview(id, drawn.marks()))

    @app.post("/api/images/{id}")
    def edit(id: str, edit: _Edit) -> Response:
        return as_json(desk.edit(id, edit.action, edit.reviewer, edit.marks.marks(), edit.after) | counts())

    @app.put("/api/uploads")
    async def upload(request: Request, name: str) -> Response:
        try:
            with TemporaryFile(dir=results.out / FOLDER) as content:
                async for chunk in request.stream():
                    content.write(chunk)
                return as_json((await run_in_threadpool(results.add, name, content)).line())
        except OSError as error:
            raise StorageError(f"It cannot be kept in {results.out} ({error.strerror}).") from error

    @app.post("/api/export")
    def export() -> Response:
        results.flush()
        return as_json(
            {
                "files": [
                    {"name": name, "use": use}
                    for name, use in _TABLES.items()
                    if (results.out / name).is_file()
                ]
            }
        )

    @app.get("/api/tables/{name:path}")
    def table(name: str) -> Response:
        if name not in _TABLES or not (path := results.out / name).is_file() or path.is_symlink():
            raise UveaError("There is no such table.")
        return FileResponse(path, media_type="text/csv", filename=path.name)

    desk.warm_up()
    return app
