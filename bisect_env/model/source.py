"""Where a component's values come from. In every text field, `{version}` stands for the value."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class PathSource:
    path: str  # absolute
    kind: Literal["path"] = "path"


@dataclass(frozen=True)
class PypiSource:
    package: str
    index: str | None = None
    kind: Literal["pypi"] = "pypi"


@dataclass(frozen=True)
class CondaSource:
    package: str
    channel: str | None = None
    kind: Literal["conda"] = "conda"


@dataclass(frozen=True)
class AptSource:
    """With no `repository` the machine's own apt sources serve, for `suite` if that is given."""

    packages: tuple[str, ...]
    suite: str | None = None
    repository: str | None = None
    keyring: str | None = None  # absolute
    allow_expired: bool = False
    kind: Literal["apt"] = "apt"


@dataclass(frozen=True)
class GithubSource:
    repository: str
    tag: str = "{version}"
    assets: tuple[str, ...] = ()  # glob patterns
    kind: Literal["github"] = "github"


@dataclass(frozen=True)
class UrlSource:
    url: str
    sha256: str
    kind: Literal["url"] = "url"


@dataclass(frozen=True)
class GitSource:
    repository: str  # a URL, or an absolute path
    build: str  # installs into $PREFIX
    kind: Literal["git"] = "git"


@dataclass(frozen=True)
class ImageSource:
    image: str
    kind: Literal["image"] = "image"


Source = PathSource | PypiSource | CondaSource | AptSource | GithubSource | UrlSource | GitSource | ImageSource
