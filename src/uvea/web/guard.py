"""What every request passes first: its host, origin, token and size are checked here, and nowhere else."""

import hmac
import ipaddress
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_JSON_BYTES = 1 << 20
MAX_UPLOAD_BYTES = 200 << 20

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


@dataclass(frozen=True)
class Door:
    """What a token opens. A reader's app has none of the owner's routes, so none can be left unguarded."""

    app: ASGIApp
    reader: str | None = None


@dataclass(frozen=True)
class Guard:
    """The token is the first part of every path. A cookie would be sent to every other port of the host."""

    doors: Mapping[str, Door]
    names: Collection[str]  # of this machine; its addresses need no listing
    public_origin: str | None
    loopback_only: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        await self._admit(scope)(scope, receive, send_guarded)

    def _admit(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self._is_ours(host):
            return _refusal(
                403, "uvea does not answer to this host name. Start it with --public-url to add one."
            )
        if "origin" in headers and headers["origin"] not in (f"http://{host}", self.public_origin):
            return _refusal(403, "uvea does not answer other sites' pages.")
        token, slash, _ = scope["path"][1:].partition("/")
        given = token.encode(errors="replace")
        door = next(
            (door for key, door in self.doors.items() if hmac.compare_digest(key.encode(), given)), None
        )
        if door is None:
            return _refusal(
                403, "This link is not valid. Use the whole link that uvea printed, or that you were sent."
            )
        if not slash:
            return RedirectResponse(f"{token}/")
        if "transfer-encoding" in headers:
            return _refusal(411, "Say how long the request is, with Content-Length.")
        limit = MAX_UPLOAD_BYTES if scope["method"] == "PUT" and door.reader is None else MAX_JSON_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return _refusal(413, f"This is past the limit of {limit >> 20} MB.")
        scope["root_path"], scope["reader"] = f"/{token}", door.reader
        return door.app

    def _is_ours(self, host: str) -> bool:
        """A page that points its own name at this machine arrives under that name, never under an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ipaddress.ip_address(name).is_loopback or not self.loopback_only
        except ValueError:
            return False


def _refusal(status: int, message: str) -> Response:
    return PlainTextResponse(message, status)
