"""GitHub's API: which server is asked, with which token, and what it answers of a repository's releases and issues."""

import os
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import requests

from bisect_env.errors import InputError
from bisect_env.redact import redact
from bisect_env.store.cache import Cache, Unreachable
from bisect_env.store.fetch import Client, Refused, host

PUBLIC = "https://api.github.com"
MOST_LISTED = 1000  # GitHub answers a later page with an error
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_ASSET_FIELDS = ("name", "size", "digest", "url", "browser_download_url")
_PAST_THE_END = 422

Json = dict[str, Any]


def _enterprise_server() -> str | None:
    """The server of the GitHub Enterprise runner that this is a job on."""
    server = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
    return server if os.environ.get("GITHUB_ACTIONS") == "true" and host(server) not in ("", "github.com") else None


def _address(from_catalog: bool) -> str:
    """A runner sets GITHUB_API_URL to its own server, which lacks the catalog's projects. Any other value holds."""
    given = (os.environ.get("GITHUB_API_URL") or PUBLIC).rstrip("/")
    server = _enterprise_server()
    set_by_runner = server and (given.startswith(f"{server}/api/") or host(given) == f"api.{host(server)}")
    return PUBLIC if from_catalog and set_by_runner else given


def _token_variables(address: str) -> tuple[str, ...]:
    """On an Enterprise runner the usual variables hold that server's token, which must not leave it."""
    return ("GITHUB_COM_TOKEN",) if address == PUBLIC and _enterprise_server() else ("GITHUB_TOKEN", "GH_TOKEN")


def _slim(release: Json) -> Json:
    uploaded = (asset for asset in release.get("assets", ()) if asset.get("state", "uploaded") == "uploaded")
    assets = [{field: asset.get(field) for field in _ASSET_FIELDS} for asset in uploaded]
    return {"tag": release["tag_name"], "early": bool(release.get("prerelease")), "assets": assets}


class Api:
    def __init__(self, cache: Cache, component: str, repository: str, *, from_catalog: bool) -> None:
        self.address = _address(from_catalog)
        variables = _token_variables(self.address)
        self.token = next(filter(None, map(os.environ.get, variables)), "").strip()
        self.client = Client(cache, auth={host(self.address): self._sign} if self.token else {})
        self._token_tip = f"Set {variables[0]} to a valid token."
        self._component = component
        self._repository = repository
        self._root = f"{self.address}/repos/{repository}"

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _get(self, url: str, patient: bool) -> tuple[Any, str | None]:
        """The answer, or None for "not found"; and the address of the next page."""
        response = self.client.get(url, _HEADERS, patient)
        status = response.status_code
        if status in (404, _PAST_THE_END):
            return None, None
        if status == 429 or (status == 403 and b"rate limit" in response.content.lower()):
            reset = response.headers.get("X-RateLimit-Reset", "")
            until = time.strftime(" until %H:%M", time.localtime(int(reset))) if reset.isdecimal() else ""
            raise Unreachable(f"GitHub's rate limit is used up{until}", "Wait." if self.token else self._token_tip)
        if not response.ok:
            refused = Refused(url, status)
            raise Unreachable(refused.message, self._token_tip if status in (401, 403) else refused.tip)
        try:
            return response.json(), response.links.get("next", {}).get("url")
        except ValueError as error:
            raise Unreachable(f"{redact(url)} did not answer as GitHub's API does") from error

    def releases(self, patient: bool, is_far_enough: Callable[[Json], bool] | None = None) -> list[Json]:
        """Newest first, as far as GitHub lists them, or to the first page with a release that `is_far_enough`."""
        page, following = self._get(f"{self._root}/releases?per_page=100", patient)
        if not isinstance(page, list):
            raise self._no_repository()
        found: list[Json] = []
        count = 0
        while isinstance(page, list):
            count += len(page)
            found += [_slim(release) for release in page if not release.get("draft")]
            if not following or count >= MOST_LISTED or (is_far_enough and any(map(is_far_enough, found))):
                break
            page, following = self._get(following, patient)
        return found

    def _no_repository(self) -> InputError:
        tip = "Write it as owner/name. For a private one, set GITHUB_TOKEN."
        if self.address != PUBLIC:
            tip += f" GITHUB_API_URL names {redact(self.address)}: unset it to ask the public GitHub."
        return InputError(f"{self._component}: GitHub has no repository {self._repository}", tip)

    def release(self, tag: str, patient: bool) -> Json | None:
        found, _ = self._get(f"{self._root}/releases/tags/{quote(tag)}", patient)
        return _slim(found) if isinstance(found, dict) else None

    def tags(self, prefix: str, patient: bool) -> list[str]:
        """All that begin with `prefix`, also those whose releases are too old to be listed."""
        url: str | None = f"{self._root}/git/matching-refs/tags/{quote(prefix)}"
        found: list[str] = []
        while url:
            page, url = self._get(url, patient)
            found += [entry["ref"].removeprefix("refs/tags/") for entry in page or ()]
        return found

    def serves(self, server: str) -> bool:
        """Whether this is the API of the site at `server`."""
        return host(self.address).lower() in (server.lower(), f"api.{server.lower()}")

    def issue(self, number: int) -> tuple[Json, list[Json]]:
        """An issue or a pull request, and its comments, oldest first."""
        opening, _ = self._get(f"{self._root}/issues/{number}", True)
        if not isinstance(opening, dict):
            raise InputError(
                f"GitHub has no issue {number} in {self._repository}",
                "Check the address. For a private repository, set GITHUB_TOKEN.",
            )
        url: str | None = f"{self._root}/issues/{number}/comments?per_page=100"
        comments: list[Json] = []
        while url and len(comments) < MOST_LISTED:
            page, url = self._get(url, True)
            comments += page if isinstance(page, list) else ()
        return opening, comments
