"""A folder, a socket and the links that open it."""

import ipaddress
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from uvea.errors import UveaError
from uvea.study.store import FILE, Study, new_token
from uvea.web.guard import Door, Guard

DEFAULT_PORT = 8750  # fixed, so that readers' links outlast a restart


@dataclass(frozen=True)
class Server:
    link: str  # the owner's; new at every start
    reader_links: dict[str, str]  # by name; empty but for a study
    loopback_only: bool
    _uvicorn: uvicorn.Server = field(repr=False)
    _socket: socket.socket = field(repr=False)

    def run(self) -> None:
        """Answer requests until Ctrl-C or `stop`."""
        self._uvicorn.run([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


@contextmanager
def open_server(
    folder: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    public_url: str | None = None,
    reviewer: str | None = None,
) -> Iterator[Server]:
    """Listen for a results folder's review page, or for a study's readers.

        with open_server("out") as server:
            print(server.link)
            server.run()

    Args:
        folder: From `uvea analyze` or `uvea study create`; or an empty one, for images dropped on the page.
        host: The address to listen on. Any but the default lets other machines connect.
        port: 0 takes any that is free.
        public_url: Where others reach this server, such as a proxy that adds HTTPS. Links start with it.
        reviewer: The name stored with corrections, until changed on the page. By default, the login.
    """
    public = _checked_url(public_url) if public_url else None
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        address = ipaddress.ip_address(listener.getsockname()[0])
        name = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
        base = public_url.rstrip("/") if public_url else f"http://{name}:{listener.getsockname()[1]}"
        token, links = new_token(), {}
        if Path(folder, FILE).exists():
            from uvea.web.study_routes import owner_app, reader_app

            study = stack.enter_context(closing(Study(folder)))
            links = {reader: f"{base}/{key}/" for reader, key in study.tokens.items()}
            app = reader_app(study)
            doors = {key: Door(app, reader) for reader, key in study.tokens.items()}
            doors[token] = Door(owner_app(study, links))
        else:
            from uvea.web.desk import Desk
            from uvea.web.review_routes import review_app

            doors = {token: Door(review_app(stack.enter_context(closing(Desk(Path(folder)))), reviewer))}
        names = {"localhost", name.lower(), urlsplit(base).hostname or ""}
        config = uvicorn.Config(
            Guard(doors, names, public, address.is_loopback),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # every path holds a token
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=10,
        )
        yield Server(f"{base}/{token}/", links, address.is_loopback, uvicorn.Server(config), listener)


def _checked_url(url: str) -> str:
    """Its origin."""
    if not (
        found := re.fullmatch(r"(https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?)(/[^?#\s]*)?", url, re.IGNORECASE)
    ):
        raise UveaError(f"{url!r} is no address to link to. Give the likes of https://study.example.org.")
    return found[1].lower()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UveaError(
            f"Cannot listen on {host}, port {port} ({cause}). Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a reply can wait 40 ms for an ACK
    return listener
