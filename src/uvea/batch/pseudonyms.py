"""Patients' record numbers as pseudonyms that cannot be reversed, or guessed, without the user's key."""

import hmac
import os
import secrets
from base64 import b32encode
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from uvea.errors import UveaError

KEY_VARIABLE = "UVEA_PSEUDONYM_KEY"


class Pseudonyms:
    """The key is kept away from the results, which get shared. It is made when first needed."""

    def __call__(self, record_number: str) -> str:
        digest = hmac.digest(self._key, record_number.encode(), "sha256")
        return "P" + b32encode(digest).decode()[:12]  # the letter keeps spreadsheets from seeing a number

    @cached_property
    def fingerprint(self) -> str:
        """Tells one key from another."""
        return self("")

    @cached_property
    def _key(self) -> bytes:
        if key := os.environ.get(KEY_VARIABLE):
            return os.fsencode(key)
        config = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config"
        path = Path(config, "uvea", "pseudonym-key", "key")
        remedy = f"Put a long secret in the environment variable {KEY_VARIABLE}."
        try:
            if not path.exists():
                _create(path)
            secret = path.read_bytes().strip()
        except OSError as error:
            raise UveaError(
                f"{path}: cannot keep the key for pseudonyms ({error.strerror}). {remedy}"
            ) from error
        if not secret:
            raise UveaError(f"{path}: the key for pseudonyms is empty. Restore it from a backup. {remedy}")
        return secret


def _create(path: Path) -> None:
    """Renaming a private folder fails if another run was first, so that both end with one whole key."""
    path.parent.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent.parent) as draft:
        Path(draft, path.name).write_bytes(secrets.token_hex(32).encode())
        try:
            Path(draft).rename(path.parent)
        except OSError:
            if not path.exists():
                raise
