"""A study's two pages: the readers', and that of whoever runs it."""

import logging
from typing import Annotated

from fastapi import Body, FastAPI, Request
from fastapi.responses import Response

from uvea.errors import StorageError
from uvea.study.plan import Round
from uvea.study.reading import Reading
from uvea.study.store import Study
from uvea.web.app import as_json, page_app


def reader_app(study: Study) -> FastAPI:
    app = page_app("reader.html")

    def reading(request: Request) -> Reading:
        return Reading(study, request.scope["reader"])

    @app.get("/api/study")
    def briefing(request: Request) -> Response:
        return as_json(reading(request).briefing())

    @app.get("/api/{round}/{position}")
    def case(request: Request, round: Round, position: int) -> Response:
        return as_json(reading(request).case(round, position))

    @app.get("/api/{round}/{position}/picture")
    def picture(request: Request, round: Round, position: int) -> Response:
        return Response(reading(request).picture(round, position), media_type="image/png")

    @app.post("/api/{round}/{position}")
    def answer(
        request: Request,
        round: Round,
        position: int,
        choices: Annotated[dict[str, str | None], Body()],
        seconds: Annotated[float, Body(ge=0, le=1e7)],
    ) -> Response:
        return as_json(reading(request).answer(round, position, choices, seconds))

    @app.exception_handler(StorageError)
    @app.exception_handler(OSError)
    async def unnamed(_: Request, error: Exception) -> Response:
        """A folder's name could tell a reader what the study is after."""
        logging.getLogger("uvea").error("%s", error)
        return Response(
            "The study's files cannot be read or written. Tell whoever runs it.", 503, media_type="text/plain"
        )

    return app


def owner_app(study: Study, links: dict[str, str]) -> FastAPI:
    app = page_app("study.html")

    @app.get("/api/readers")
    def readers() -> Response:
        listed = [
            {"name": name, "link": link, **vars(Reading(study, name).progress())}
            for name, link in links.items()
        ]
        return as_json({"title": study.plan.title, "folder": str(study.folder), "readers": listed})

    return app
