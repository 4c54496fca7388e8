"""A loopback web server that can be made to misbehave."""

import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Site:
    url: str = ""
    # A path, to its bytes or to a function from the request to (status, headers, bytes).
    pages: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)  # (path, headers)
    ranges: bool = True
    cuts: dict = field(default_factory=dict)  # a path, to the byte counts after which its next answers break off
    authorization: str | None = None  # what every request must carry
    stall: threading.Event | None = None  # while it is unset, a broken-off answer hangs instead

    def asked(self, part):
        return [headers for path, headers in self.requests if part in path]

    def mirror(self, folder):
        self.pages |= {
            f"/{path.relative_to(folder)}": path.read_bytes() for path in folder.rglob("*") if path.is_file()
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.send_error(405)

    def do_GET(self):
        site = self.server.site
        path = unquote(urlsplit(self.path).path).replace("/./", "/")
        site.requests.append((path, dict(self.headers)))
        page = site.pages.get(path)
        if site.authorization and self.headers.get("Authorization") != site.authorization:
            status, headers, body = 401, {"WWW-Authenticate": "Basic"}, b""
        elif page is None:
            status, headers, body = 404, {}, b"{}"
        else:
            status, headers, body = page(self) if callable(page) else (200, {}, page)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if status == 200 and wanted and site.ranges and int(wanted[1]) < len(body):
            start, end = int(wanted[1]), int(wanted[2] or len(body) - 1)
            status, headers = 206, {"Content-Range": f"bytes {start}-{end}/{len(body)}"}
            body = body[start : end + 1]
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        cut = site.cuts[path].pop(0) if site.cuts.get(path) else None
        with suppress(OSError):
            self.wfile.write(body[:cut])
        if cut is not None and site.stall:
            site.stall.wait(60)


@contextmanager
def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.site = Site(f"http://127.0.0.1:{server.server_port}")
        server.site.close = lambda: (server.shutdown(), server.server_close())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.site
        finally:
            if server.site.stall:
                server.site.stall.set()
            server.shutdown()
