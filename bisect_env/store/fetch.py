"""The one way to fetch a URL."""

import io
import re
import warnings
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from bisect_env.errors import MachineError
from bisect_env.redact import redact
from bisect_env.store.cache import Cache, Unreachable

Progress = Callable[[int, int | None], None]  # bytes so far, and in all
_ATTEMPTS = 5
_CONNECTIONS = 36
_TAIL = 2**18
_BUSY = (408, 429, 500, 502, 503, 504)
_BROKEN = (requests.RequestException, urllib3.exceptions.HTTPError)
_LONGEST_WAIT = 30.0
_TIP = "Check the network and any proxy, then run the same command again."
_CERTIFICATE_TIP = (
    "If a proxy signs with a certificate of its own, set REQUESTS_CA_BUNDLE to a file that has it, "
    "such as /etc/ssl/certs/ca-certificates.crt."
)


class Refused(MachineError):
    """A server answered, with an error."""

    def __init__(self, url: str, status: int) -> None:
        tip = "Check the credentials for that server." if status in (401, 403) else "Check the address."
        super().__init__(f"{redact(url)} answered with HTTP status {status}", tip)
        self.status = status


def local_path(url: str) -> Path | None:
    """The file behind a `file:` URL or a plain path."""
    parts = urlsplit(url)
    return Path(unquote(parts.path)) if parts.scheme == "file" else None if parts.scheme else Path(url).expanduser()


def host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def login(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    return (unquote(parts.username), unquote(parts.password or "")) if parts.username else None


def _cause(error: BaseException) -> str:
    """The innermost reason. The outer ones repeat the URL's query, which may hold a secret."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return redact(getattr(error, "strerror", None) or str(error))


def _retry(cache: Cache) -> urllib3.Retry:
    class Retry(urllib3.Retry):
        RETRY_AFTER_STATUS_CODES = frozenset({403, *_BUSY})  # GitHub asks for a pause with a 403

        def increment(self, *arguments: Any, **options: Any) -> Any:
            response = options.get("response")
            too_long = response and (self.get_retry_after(response) or 0) > _LONGEST_WAIT
            return urllib3.Retry.increment(self.new(total=0) if too_long else self, *arguments, **options)

        def sleep(self, response: Any = None) -> None:
            cache.pause((response and self.get_retry_after(response)) or self.get_backoff_time())  # Ctrl-C ends this

    return Retry(
        _ATTEMPTS - 1, connect=2, read=2, other=0, status_forcelist=_BUSY, backoff_factor=0.2, raise_on_status=False
    )


def _sessions(cache: Cache) -> dict[bool, requests.Session]:
    """By whether it is patient. All clients share them, since each new connection reads the certificates again."""
    patient = requests.Session()
    for scheme in ("http://", "https://"):
        patient.mount(scheme, HTTPAdapter(pool_maxsize=_CONNECTIONS, max_retries=_retry(weakref.proxy(cache))))
    return {True: patient, False: requests.Session()}


@dataclass(frozen=True)
class Client:
    """It honours the usual variables for proxies and certificates, and ~/.netrc."""

    cache: Cache
    auth: Mapping[str, Any] = field(default_factory=dict)  # by host; no other host is given it
    options: Mapping[str, Any] = field(default_factory=dict)  # of `requests.get`
    unverified: frozenset[str] = frozenset()  # hosts whose certificates the user's settings say not to check

    def open(self, url: str, headers: Mapping[str, str] | None = None, patient: bool = True) -> requests.Response:
        """The server's answer, whatever its status. If `patient`, a busy spell is waited out."""
        self.cache.check_open()
        options = {"timeout": (15, 120) if patient else (3, 10), "auth": self.auth.get(host(url)), **self.options}
        if {host(url), urlsplit(url).hostname} & self.unverified:
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
            options["verify"] = False
        try:
            return self.cache.once(_sessions, self.cache)[patient].get(
                url, headers={"User-Agent": "bisect-env", **(headers or {})}, stream=True, **options
            )
        except (*_BROKEN, OSError) as error:
            tip = _CERTIFICATE_TIP if isinstance(error, requests.exceptions.SSLError) else _TIP
            raise Unreachable(f"cannot reach {redact(url)}: {_cause(error)}", tip) from None

    def get(self, url: str, headers: Mapping[str, str] | None = None, patient: bool = True) -> requests.Response:
        """A small answer, read whole. Only a server's own failure is an error."""
        for _ in range(_ATTEMPTS if patient else 1):
            with self.open(url, headers, patient) as response:
                if response.status_code >= 500:
                    raise Unreachable(Refused(url, response.status_code).message, _TIP)
                try:
                    _ = response.content
                except _BROKEN:
                    continue
                return response
        raise Unreachable(f"the answer from {redact(url)} was cut short", _TIP)

    def download(self, url: str, target: Path, progress: Progress, headers: Mapping[str, str] | None = None) -> None:
        """Fetch a file, going on from where a broken transfer ended."""
        failures = farthest = 0
        with target.open("wb") as file:
            while True:
                try:
                    return self._transfer(url, file, progress, headers or {})
                except _BROKEN as error:
                    failures = 0 if file.tell() > farthest else failures + 1
                    farthest = max(farthest, file.tell())
                    if failures == _ATTEMPTS - 1:
                        message = f"the download of {redact(url)} was cut short: {_cause(error)}"
                        raise MachineError(message, _TIP) from None
                    self.cache.pause(0.1 * 2**failures)

    def _transfer(self, url: str, file: io.BufferedWriter, progress: Progress, headers: Mapping[str, str]) -> None:
        rest = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
        with self.open(url, {**headers, **rest, "Accept-Encoding": "identity"}) as response:
            if not response.ok:
                raise Refused(url, response.status_code)
            start = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
            file.seek(min(int(start[1]), file.tell()) if start and response.status_code == 206 else 0)
            file.truncate()
            length = response.headers.get("Content-Length", "")
            total = file.tell() + int(length) if length.isdecimal() else None
            for chunk in response.raw.stream(2**18, decode_content=False):
                self.cache.check_open()
                file.write(chunk)
                progress(file.tell(), total)
            if total is not None and file.tell() < total:
                raise urllib3.exceptions.IncompleteRead(file.tell(), total - file.tell())

    def size(self, url: str) -> int | None:
        """A file's length, without fetching it. None unless the server can send parts of it."""
        with self.open(url, {"Range": "bytes=0-0", "Accept-Encoding": "identity"}) as response:
            total = re.fullmatch(r"bytes 0-0/(\d+)", response.headers.get("Content-Range", ""))
            return int(total[1]) if total and response.status_code == 206 else None


class RemoteFile(io.RawIOBase):
    """A file on a server, read in parts: a wheel tells what it needs without being downloaded."""

    def __init__(self, client: Client, url: str, size: int) -> None:
        self._client = client
        self._url = url
        self._size = size
        self._position = 0
        self._tail_start = max(0, size - _TAIL)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        in_tail = self._position - self._tail_start
        data = self._tail[in_tail : end - self._tail_start] if in_tail >= 0 else self._part(self._position, end)
        buffer[: len(data)] = data
        self._position = end
        return len(data)

    @cached_property
    def _tail(self) -> bytes:
        """A zip is read backwards from its end in small steps, and each would be a request."""
        return self._part(self._tail_start, self._size)

    def _part(self, start: int, end: int) -> bytes:
        response = self._client.get(self._url, {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"})
        if response.status_code != 206 or len(response.content) != end - start:
            raise Refused(self._url, response.status_code)
        return response.content
