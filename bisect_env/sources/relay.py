"""Shows uv the indexes as the tool reads them, on a loopback port.

So all of pip's settings hold for uv too, a warm cache needs no network, and uv is never given a credential.
"""

import json
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

from bisect_env.sources.index import Wheel

_REFUSED = 422  # which uv does not retry


@dataclass
class Relay:
    """With `metadata`, uv learns what a wheel needs and never gets the wheel. With `fetch`, it gets the files."""

    offered: Callable[[str], list[Wheel]]
    metadata: Callable[[Wheel], str] | None = None
    fetch: Callable[[Wheel], Path] | None = None
    failures: list[Exception] = field(default_factory=list)  # of requests; uv sees only that they were refused
    _files: dict[str, Wheel] = field(default_factory=dict)

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Gives the address of its index. The secret part keeps the machine's other users out."""
        secret = secrets.token_hex(16)
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_: object, **__: object) -> None:
                pass

            def do_GET(self) -> None:
                key, _, path = unquote(self.path).strip("/").partition("/")
                with suppress(ConnectionError):
                    relay._answer(self, path) if secrets.compare_digest(
                        key.encode(), secret.encode()
                    ) else self.send_error(404)

            do_HEAD = do_GET

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/{secret}/simple"
            finally:
                server.shutdown()

    def _answer(self, request: BaseHTTPRequestHandler, path: str) -> None:
        kind, _, name = path.partition("/")
        try:
            body = self._page(name) if kind == "simple" else self._file(name)
        except Exception as error:
            self.failures.append(error)
            request.send_error(_REFUSED)
            return
        request.send_response(200)
        request.send_header("Content-Type", "application/vnd.pypi.simple.v1+json" if kind == "simple" else "text/plain")
        request.send_header("Content-Length", str(len(body) if isinstance(body, bytes) else body.stat().st_size))
        request.end_headers()
        if request.command == "GET" and isinstance(body, bytes):
            request.wfile.write(body)
        elif request.command == "GET" and isinstance(body, Path):
            with body.open("rb") as file:
                shutil.copyfileobj(file, request.wfile)

    def _page(self, project: str) -> bytes:
        listed = []
        for wheel in self.offered(project):
            # The wheels were chosen already, and uv must not hold them against this machine.
            name = (
                f"{wheel.name.replace('-', '_')}-{wheel.version}-py3-none-any.whl" if self.metadata else wheel.file_name
            )
            self._files[name] = wheel
            entry = {"filename": name, "url": f"../../files/{quote(name)}", "hashes": {}, "yanked": wheel.yanked}
            listed.append(entry | {"core-metadata": self.metadata is not None})
        return json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": listed}).encode()

    def _file(self, name: str) -> bytes | Path:
        if self.metadata and name.endswith(".metadata"):
            return self.metadata(self._files[name.removesuffix(".metadata")]).encode()
        if self.fetch is None:
            raise LookupError(name)
        return self.fetch(self._files[name])
