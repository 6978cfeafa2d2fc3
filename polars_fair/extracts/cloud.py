"""A path in a cloud bucket that answers as a local one does, so that one set of rules lists both.

Only the listing and small marker files go through obstore. Polars reads the data.
"""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any, ClassVar, cast

from polars_fair.errors import InputError, arg

URL = re.compile(r"(\w{2,}://[^/]*)/?(.*)", re.DOTALL)
_SCHEMES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")
# These options belong to the connection, and not to a kind of store.
_OF_CLIENT = re.compile(
    r"(?:aws_|google_|azure_)?(allow_http|allow_invalid_\w+|proxy_\w+|\w*timeout)"
)


class Bucket:
    """One bucket's listing, which is fetched as it is needed.

    Attributes:
        url: Such as s3://hospital.
        options: The caller's `storage_options`.
    """

    def __init__(self, url: str, options: Mapping[str, Any] | None) -> None:
        import obstore.store

        self.url, self.options = url, {**options} if options else None
        # For each folder, its entries' sizes. That of a folder is None.
        self._folders: dict[str, dict[str, int | None]] = {}
        self._whole: list[str] = []
        given = {key.lower(): str(value) for key, value in (options or {}).items()}
        client = {m[1]: given.pop(key) for key in [*given] if (m := _OF_CLIENT.fullmatch(key))}
        endpoints = [
            given.get(key, os.environ.get(key.upper(), ""))
            for key in ("aws_endpoint_url", "endpoint_url")
        ]
        if any(endpoint.startswith("http://") for endpoint in endpoints):
            client.setdefault("allow_http", "true")
        settings: dict[str, Any] = {"config": given, "client_options": client}
        with self._asking():
            self._store = obstore.store.from_url(url, **settings, retry_config={"max_retries": 2})

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The library's own message is dropped, since it can quote a key."""
        try:
            yield
        except Exception as error:
            advice = (
                f"Check its name, the credentials and the region. See {arg('storage_options')}."
            )
            raise InputError(
                f"Cannot read {self.url!r} ({type(error).__name__}). {advice}"
            ) from None

    def list_all(self, folder: str) -> None:
        """List everything below a folder, which takes far fewer requests than each in turn."""
        with self._asking():
            objects = self._store.list(folder).collect()
        for found in objects:
            path = found["path"]
            size: int | None = found["size"]
            while len(path) > len(folder):
                path, _, name = path.rpartition("/")
                entries = self._folders.setdefault(path, {})
                # Some tools mark a folder with an empty object of the same name.
                entries[name], size = None if entries.get(name, 0) is None else size, None
        self._whole.append(f"{folder}/".lstrip("/"))

    def entries(self, folder: str) -> Mapping[str, int | None]:
        if folder not in self._folders and not f"{folder}/".startswith(tuple(self._whole)):
            entries = self._folders[folder] = {}
            # A user may be allowed to list only their own part of a bucket.
            with suppress(InputError), self._asking():
                found = self._store.list_with_delimiter(folder)
                entries |= {
                    each["path"].rpartition("/")[2]: each["size"]
                    for each in found["objects"]
                    if each["path"] != folder
                }
                entries |= dict.fromkeys(
                    path.rpartition("/")[2] for path in found["common_prefixes"]
                )
        return self._folders.get(folder, {})

    def read(self, key: str) -> bytes:
        with self._asking():
            return bytes(self._store.get(key).bytes())


class CloudPath(PurePosixPath):
    """The methods of `Path` that reading needs. Each bucket has a subclass of its own."""

    bucket: ClassVar[Bucket]

    @property
    def key(self) -> str:
        return "/".join(self.parts[2:])

    @property
    def url(self) -> str:
        return f"{self.bucket.url}/{self.key}"

    def _entries(self) -> Mapping[str, int | None]:
        return self.bucket.entries(self.key) if self.parts[1:] else {}

    def is_dir(self) -> bool:
        return not self.is_file() and bool(self._entries())

    def is_file(self) -> bool:
        return self.parent._entries().get(self.name) is not None

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def stat(self) -> Any:
        return SimpleNamespace(st_size=self.parent._entries()[self.name], st_dev=0, st_ino=self.url)

    def iterdir(self) -> Iterator["CloudPath"]:
        return (self / name for name in self._entries())

    def glob(self, pattern: str) -> Iterator["CloudPath"]:
        first, _, rest = pattern.partition("/")
        if first == "**" and rest:
            yield from self.glob(rest)
        for entry in self.iterdir():
            if not rest and fnmatchcase(entry.name, first):
                yield entry
            elif rest and fnmatchcase(entry.name, first) and not entry.is_file():
                yield from entry.glob(pattern if first == "**" else rest)

    def read_bytes(self) -> bytes:
        return self.bucket.read(self.key)

    def read_text(self, encoding: str) -> str:
        return self.read_bytes().decode(encoding)

    def open(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self.read_bytes())

    def resolve(self) -> "CloudPath":
        return self

    absolute = resolve


def cloud_path(url: str, options: Mapping[str, Any] | None) -> Path:
    """The path of a URL, which may end in a glob."""
    found = URL.fullmatch(url)
    if not found or url.partition(":")[0] not in _SCHEMES:
        raise InputError(
            "Only local files and s3://, gs:// and az:// URLs are read. Download the data, or for "
            "a database use polars_fair.sql or --database."
        )
    bucket = Bucket(found[1], options)
    bucket.list_all(re.sub(r"[^/]*[*?[].*", "", found[2]).strip("/"))
    own_class = type("CloudPath", (CloudPath,), {"bucket": bucket})
    return cast(Path, own_class("/", found[1].replace("://", ":"), found[2].lstrip("/")))


def for_polars(path: Path) -> tuple[str, dict[str, Any] | None]:
    """A path as Polars takes it, and its storage options."""
    return (path.url, path.bucket.options) if isinstance(path, CloudPath) else (str(path), None)
