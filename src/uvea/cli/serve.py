"""`uvea serve`."""

import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer


def serve(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="The results of uvea analyze, or a study.")],
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any that is free.")] = 8750,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines connect.")
    ] = "127.0.0.1",
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where others reach it, such as an HTTPS proxy.")
    ] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who is reviewing. [default: your login]")
    ] = None,
) -> None:
    """Review and correct results in the browser, or run a reader study.

    Open the link that it prints. Everything is saved as you go; Ctrl-C stops it.

    \b
    Examples:
      uvea serve out/
      uvea serve study/ --public-url https://study.example.org
    """
    from uvea.web import open_server

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the tables are written either way
    with (
        suppress(KeyboardInterrupt),
        open_server(folder, host=host, port=port, public_url=public_url, reviewer=reviewer) as server,
    ):
        if not server.loopback_only:
            print(
                "Other machines can connect, and nothing is encrypted without an HTTPS proxy.",
                file=sys.stderr,
            )
        print("Open this link, and keep it to yourself. Ctrl-C stops the server.", file=sys.stderr)
        readers = (f"{name}: {link}" for name, link in server.reader_links.items())
        print(server.link, *readers, sep="\n", flush=True)
        server.run()
