"""A package index on loopback, and what tests ask of a run's report."""

import json
import re
import subprocess
import sys

from uv import find_uv_bin

from tests.sources import made


class Index:
    def __init__(self, site):
        self.site = site
        self.url = f"{site.url}/simple"
        self._links = {}

    def publish(self, name, content):
        project = name.rsplit("-", 4 if name.endswith(".whl") else 1)[0].replace("_", "-")
        page = f"/simple/{project}/"
        link = f'<a href="/files/{name}#sha256={made.sha256(content)}">{name}</a>'.encode()
        self.site.pages[f"/files/{name}"] = content
        body = self._links[page] = self._links.get(page, b"") + link
        self.site.pages[page] = lambda _: (200, {"Content-Type": "text/html"}, body)

    def tell_days(self, days):
        """From now on it answers in JSON, with the day on which each release, given as NAME-VERSION, came in."""
        for page, body in self._links.items():
            listed = re.findall(r'href="(/files/([^#]+))#sha256=(\w+)', body.decode())
            entries = [
                {"filename": name, "url": url, "hashes": {"sha256": digest}}
                | {"upload-time": f"{days[name.partition('-py3')[0]]}T12:00:00Z"}
                for url, name, digest in listed
            ]
            text = json.dumps({"meta": {"api-version": "1.1"}, "name": page.split("/")[2], "files": entries}).encode()
            self.site.pages[page] = lambda _, text=text: (200, {"Content-Type": "application/json"}, text)

    def add(self, name, versions, requires=lambda version: (), files=None, **more):
        """Each release has a module of its name with `VERSION`, a tuple, unless `files` gives it others."""
        for version in versions.split():
            numbers = tuple(map(int, version.partition("+")[0].split(".")))
            entries = files(version) if files else {f"{name}/__init__.py": f"VERSION = {numbers}\n"}
            info = f"{name.replace('-', '_')}-{version}.dist-info"
            listed = (*entries, f"{info}/METADATA", f"{info}/WHEEL", f"{info}/RECORD")
            entries[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in listed)
            self.publish(*made.wheel(name, version, entries, requires(version), **more))

    def downloaded(self):
        whole = (path for path, headers in self.site.requests if "Range" not in headers)
        return {path.removeprefix("/files/").partition("-py3")[0] for path in whole if path.startswith("/files/")}

    def uv(self, *arguments, cwd=None):
        command = [
            find_uv_bin(),
            *map(str, arguments),
            "--no-config",
            "--no-cache",
            "-q",
            f"--default-index={self.url}",
        ]
        subprocess.run(command, check=True, cwd=cwd)

    def venv(self, folder, *pins):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        if pins:
            self.uv("pip", "install", "--no-deps", "--link-mode=copy", f"--python={folder}/bin/python", *pins)
        return folder


def lists(folder, good, bad):
    """Writes two requirements files, and gives the arguments that name them."""
    for name, pins in (("good", good), ("bad", bad)):
        (folder / f"{name}.txt").write_text("".join(f"{pin}\n" for pin in pins.split()))
    return "--good", "good.txt", "--bad", "bad.txt"


def report(program, *arguments, code=0, **options):
    return json.loads(program("run", "--format", "json", *arguments, code=code, **options).stdout)


def run(program, *arguments, **options):
    return report(program, *arguments, **options)["probes"][0]


def python(code):
    return "--", "python", "-c", code


def pinned(found):
    assert found["remedy"]["proved"]
    return [line for pin in found["remedy"]["pins"] for line in pin["lines"]]
