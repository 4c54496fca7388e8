"""The source `github`: a release's assets, listed through the API, since their names cannot be worked out."""

import glob
import math
import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import requests

from bisect_env import catalog
from bisect_env.errors import InputError, Untestable
from bisect_env.layers import archives, order, packages
from bisect_env.layers.cache import FRESH_FOR, Cache, Unreachable
from bisect_env.layers.fetch import Client, Progress, Refused, host
from bisect_env.layers.packages import Package
from bisect_env.layers.supplier import PLACEHOLDER, Contents, Request, Supplier
from bisect_env.model.events import Notice
from bisect_env.model.layer import Artifact
from bisect_env.model.plan import Value
from bisect_env.model.source import GithubSource
from bisect_env.redact import redact

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_ASSET_FIELDS = ("name", "size", "digest", "url", "browser_download_url")
_SUMS = re.compile(r"\.(sum|sha256|sha256sum)$|^(sha256sums?|.*checksums?)(\.txt)?$", re.IGNORECASE)
_NEVER = re.compile(r"\.(ddeb|asc|sig)$")
_TOKEN_TIP = "Set GITHUB_TOKEN to a valid token."
_Json = dict[str, Any]


def _capturing(template: str) -> re.Pattern[str]:
    """A glob with {version} in it, as an expression whose first group is the version."""
    pattern = re.escape(template).replace(r"\*", ".*?").replace(r"\?", ".")
    return re.compile(pattern.replace(re.escape(PLACEHOLDER), "(.+?)", 1).replace(re.escape(PLACEHOLDER), r"\1"))


def _slim(release: _Json) -> _Json:
    uploaded = (asset for asset in release.get("assets", ()) if asset.get("state", "uploaded") == "uploaded")
    assets = [{field: asset.get(field) for field in _ASSET_FIELDS} for asset in uploaded]
    return {"tag": release["tag_name"], "early": bool(release.get("prerelease")), "assets": assets}


class Github(Supplier[GithubSource]):
    """A tag without {version} is a glob: the version is then in the assets' names, or the value is a label."""

    def __init__(self, cache: Cache, component: str, source: GithubSource) -> None:
        super().__init__(cache, component, source)
        self._api = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        self._token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        self._client = Client(cache, auth={host(self._api): self._sign} if self._token else {})
        self._from_catalog = bool(self.known and any(origin.source == source for origin in self.known.origins))
        self._silent: Unreachable | None = None  # why the API gave no answer, once it has not
        self._early: set[str] = set()

    def __str__(self) -> str:
        return f"the releases of {self.source.repository}"

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _get(self, url: str, patient: bool) -> tuple[Any, str | None]:
        """The API's answer, or None for "not found"; and the address of the next page."""
        response = self._client.get(url, _HEADERS, patient)
        if response.status_code == 404:
            return None, None
        if response.status_code == 429 or (response.status_code == 403 and "rate limit" in response.text.lower()):
            reset = response.headers.get("X-RateLimit-Reset", "")
            until = time.strftime(" until %H:%M", time.localtime(int(reset))) if reset.isdecimal() else ""
            raise Unreachable(f"GitHub's rate limit is used up{until}", "Wait." if self._token else _TOKEN_TIP)
        if not response.ok:
            raise Unreachable(Refused(url, response.status_code).message, _TOKEN_TIP)
        try:
            return response.json(), response.links.get("next", {}).get("url")
        except ValueError as error:
            raise Unreachable(f"{redact(url)} did not answer as GitHub's API does") from error

    def _listed(self, fresh: bool) -> list[_Json]:
        def ask(patient: bool) -> list[_Json]:
            url: str | None = f"{self._api}/repos/{self.source.repository}/releases?per_page=100"
            found: list[_Json] = []
            while url:
                page, url = self._get(url, patient)
                if not isinstance(page, list):
                    raise InputError(
                        f"{self.component}: GitHub has no repository {self.source.repository}",
                        "Write it as owner/name. For a private one, set GITHUB_TOKEN.",
                    )
                found += [_slim(release) for release in page if not release.get("draft")]
            return found

        question = "releases", self.source.repository
        return self.cache.remember(question, ask, fresh_for=0 if fresh else FRESH_FOR, context=self._api)

    def _tagged(self, tag: str, fresh: bool = False) -> _Json | None:
        def ask(patient: bool) -> _Json | None:
            found, _ = self._get(f"{self._api}/repos/{self.source.repository}/releases/tags/{quote(tag)}", patient)
            return _slim(found) if isinstance(found, dict) else None

        question = "release", self.source.repository, tag
        return self.cache.remember(question, ask, fresh_for=0 if fresh else FRESH_FOR, context=self._api)

    def _assets(self, release: _Json, version: str) -> list[_Json] | None:
        """None unless every pattern is met. Of a pattern's alternatives, the first that matches counts."""
        offered = [
            asset for asset in release["assets"] if not (_SUMS.search(asset["name"]) or _NEVER.search(asset["name"]))
        ]
        chosen: dict[str, _Json] = {}
        for pattern in self.source.assets or ("*",):
            for alternative in pattern.replace(PLACEHOLDER, glob.escape(version)).split("|"):
                matching = {asset["name"]: asset for asset in offered if fnmatchcase(asset["name"], alternative)}
                if matching or not alternative:
                    chosen |= matching
                    break
            else:
                return None
        return list(chosen.values()) or None

    @property
    def versioned(self) -> bool:
        return PLACEHOLDER in self.source.tag + "".join(self.source.assets)

    def _versions(self, release: _Json) -> set[str]:
        if PLACEHOLDER in self.source.tag:
            found = [_capturing(self.source.tag).fullmatch(release["tag"])]
        elif fnmatchcase(release["tag"], self.source.tag):
            templates = [t for pattern in self.source.assets for t in pattern.split("|") if PLACEHOLDER in t]
            found = [_capturing(t).fullmatch(asset["name"]) for t in templates for asset in release["assets"]]
        else:
            found = []
        return {match[1] for match in found if match and self._claims(match[1]) and self._assets(release, match[1])}

    def _claims(self, version: str) -> bool:
        return not (self.known and self._from_catalog) or self.known.origin(version).source == self.source

    def published(self, fresh: bool) -> list[str]:
        try:
            releases = self._listed(fresh)
        except Unreachable as error:
            if not self._from_catalog:
                raise
            recorded = sorted(filter(self._claims, catalog.recorded_versions(self.component)), key=order.order)
            if recorded and self._silent is None:
                self.cache.on_event(
                    Notice(f"{self.component}: {error}. The catalog's own table stands in for the list.")
                )
            self._silent = error
            return recorded
        final = {version for release in releases if not release["early"] for version in self._versions(release)}
        early = {version for release in releases if release["early"] for version in self._versions(release)} - final
        # Nightly builds are all marked as pre-releases.
        self._early = {version for version in early if not version.startswith("nightly")}
        return sorted(final | early, key=order.order)

    def releases(self, fresh: bool = False) -> list[str]:
        found = super().releases(fresh)
        if self._silent and not found:
            raise self._silent
        return found

    def is_release(self, version: str) -> bool:
        return version not in self._early and super().is_release(version)

    def find(self, spec: str) -> Value | None:
        # One request, where the list of a busy project takes a dozen of the sixty that GitHub allows in an hour.
        if PLACEHOLDER in self.source.tag and not self._silent:
            version = order.bare(spec)
            with suppress(Unreachable):
                release = self._tagged(self.source.tag.replace(PLACEHOLDER, version))
                if release and self._assets(release, version):
                    return self.value(version)
        if self.versioned:
            self.published(False)
        return self._beyond_table(order.bare(spec)) or super().find(spec)

    def _beyond_table(self, version: str) -> Value | None:
        """While the API is silent, a whole version that may be newer than the table is taken on trust."""
        if self._silent is None:
            return None
        newest = next(reversed(self.published(False)), None)
        if newest is None:
            plausible = bool(re.fullmatch(r"nightly-\d{4}-\d\d-\d\d|\d+\.\d+\.\d+", version))
        else:
            shaped = re.fullmatch(r"\d+" + r"\.\d+" * newest.count("."), version)
            next_major = order.order(str(int(newest.partition(".")[0]) + 2))
            plausible = bool(shaped) and order.order(newest) < order.order(version) < next_major
        return self.value(version) if plausible else None

    def between(self, first: str, last: str) -> list[Value]:
        if self.versioned:
            self.releases()
        return super().between(first, last)

    def _release(self, version: str) -> tuple[_Json, list[_Json]]:
        tag = self.source.tag.replace(PLACEHOLDER, version)
        for fresh in (False, True):
            if "*" in tag:
                releases = [release for release in self._listed(fresh) if fnmatchcase(release["tag"], tag)]
            else:
                releases = list(filter(None, [self._tagged(tag, fresh)]))
            # The oldest, so that a later release cannot change what a version stands for.
            for release in sorted(releases, key=lambda release: order.order(release["tag"])):
                if assets := self._assets(release, version):
                    return release, assets
        offered = ", ".join(asset["name"] for asset in releases[0]["assets"]) if len(releases) == 1 else ""
        raise Untestable(
            f"{self.component} {version} has no release with the assets {', '.join(self.source.assets)} "
            f"in {self.source.repository}",
            f"That release has: {offered}." if offered else None,
        )

    def _download(self, asset: _Json, target: Path, progress: Progress) -> None:
        try:
            self._client.download(asset["browser_download_url"], target, progress)
        except Refused:
            if not (self._token and asset["url"]):
                raise
            # A private repository serves its assets only through the API.
            self._client.download(asset["url"], target, progress, {"Accept": "application/octet-stream"})

    def _sums(self, asset: _Json) -> dict[str, str]:
        def ask(_: bool) -> dict[str, str]:
            with self.cache.scratch() as scratch:
                self._download(asset, scratch / "sums", lambda *_: None)
                text = (scratch / "sums").read_text(errors="replace")
            lines = re.findall(r"^([0-9a-fA-F]{64})(?:[ \t]+\*?(\S.*?))?\s*$", text, re.MULTILINE)
            return {Path(name).name or Path(asset["name"]).stem: digest.lower() for digest, name in lines}

        return self.cache.remember(("sums", asset), ask, fresh_for=math.inf if asset["digest"] else 0)

    def packages(self, request: Request) -> list[Package]:
        release, assets = self._release(request.version)
        found = []
        for asset in assets:
            name, stated = asset["name"], asset["digest"] or ""
            sha256 = stated.removeprefix("sha256:") if stated.startswith("sha256:") else None
            for sums in (other for other in release["assets"] if _SUMS.search(other["name"])):
                sha256 = sha256 or self._sums(sums).get(name)
            artifact = Artifact(name.partition("_")[0], request.version, name, None, sha256, asset["size"])
            package = packages.at_url(self._client, asset["browser_download_url"], artifact)
            found.append(replace(package, origin=partial(self._download, asset)))
        return found

    def contents(self, request: Request) -> Contents:
        unpacked = packages.obtain(self.cache, self.packages(request))
        contents = archives.contents(self.cache.objects, self.component, request, unpacked)
        # A package's own version may be an API's, as the Level Zero driver's was.
        return replace(contents, version=request.version) if self.versioned else contents
