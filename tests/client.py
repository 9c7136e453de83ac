"""A plain HTTP client for `uvea serve`, which sends paths and headers exactly as given."""

import json
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit


@dataclass
class Reply:
    status: int
    headers: dict
    content: bytes

    @property
    def json(self):
        assert self.status == 200, self.content
        return json.loads(self.content)


def call(link, path="", body=None, *, method=None, headers=()):
    """GET, or with a body POST, below a link."""
    url = urlsplit(link)
    headers = dict(headers)
    if body is not None and not isinstance(body, bytes):
        body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
    with closing(HTTPConnection(url.hostname, url.port, timeout=120)) as connection:
        connection.request(method or ("GET" if body is None else "POST"), url.path + path, body, headers)
        response = connection.getresponse()
        return Reply(response.status, dict(response.getheaders()), response.read())
