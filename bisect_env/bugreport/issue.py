"""A GitHub issue as one text, with who wrote which part."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_env.bugreport.pasted import LIMIT, Post
from bisect_env.errors import InputError
from bisect_env.model.events import ignore
from bisect_env.redact import redact
from bisect_env.sources.github_api import Api
from bisect_env.store.cache import Cache

_ADDRESS = re.compile(
    r"(?:https?://)?(?P<host>[\w.:-]+)/(?P<repository>\w[\w-]*/(?!\.+/)[\w.-]+)/(?:issues|pull)/(?P<number>\d{1,9})"
    r"(?:[/?#]\S*)?",
    re.ASCII,
)
_PUBLIC_HOSTS = ("github.com", "www.github.com")


@dataclass(frozen=True)
class Thread:
    text: str
    posts: tuple[Post, ...]


def _login(post: dict[str, Any]) -> str | None:
    """A deleted account has none."""
    return (post.get("user") or {}).get("login")


def _thread(opening: dict[str, Any], comments: list[dict[str, Any]]) -> Thread:
    """The title is line 1 and the body starts at line 3. One empty line stands before each comment."""
    lines = [f"# {opening.get('title') or ''}".replace("\n", " ")]
    posts = [Post(1, True)]
    size = 0
    for post in (opening, *comments):
        body = post.get("body") or ""
        size += len(body)
        if size > LIMIT:
            break
        if post is not opening:
            posts.append(Post(len(lines) + 1, _login(post) is not None and _login(post) == _login(opening)))
        lines += ["", *re.split(r"\r\n?|\n", body)]
    return Thread("\n".join(lines) + "\n", tuple(posts))


def fetch(address: str, cache_folder: Path) -> Thread:
    """Only the API that the settings name is asked, never the host of `address`, so no token can be led astray."""
    match = _ADDRESS.fullmatch(address)
    if not match:
        raise InputError(
            f"{redact(address)} is not the address of a GitHub issue",
            "One looks like https://github.com/OWNER/NAME/issues/123. Save any other page as text, and import that.",
        )
    cache = Cache(cache_folder, ignore)
    try:
        is_public = match["host"].lower() in _PUBLIC_HOSTS
        api = Api(cache, "import", match["repository"], from_catalog=is_public)
        if not (is_public or api.serves(match["host"])):
            raise InputError(
                f"{match['host']} is not the GitHub that is asked",
                "For a GitHub Enterprise server, set GITHUB_API_URL to its API. Save any other page as text.",
            )
        opening, comments = api.issue(int(match["number"]))
    finally:
        cache.close()
    return _thread(opening, comments)
