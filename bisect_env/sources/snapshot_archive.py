"""Debian's snapshot archive, which keeps the releases that no suite has any more. apt's settings say where it is."""

import math
import re
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from bisect_env import process
from bisect_env.model.plan import Value
from bisect_env.model.source import AptSource, Source
from bisect_env.redact import redact
from bisect_env.sources.supplier import Supplier
from bisect_env.store.cache import FRESH_FOR, Unreachable
from bisect_env.store.fetch import Client
from bisect_env.versions import debian_order, debian_parts, version_key

SETTING = "Acquire::Snapshots::URI::Origin::Debian"
_SUITES = "sid experimental"  # the archive does not say which of the two had a package
_PLACE = "/archive/debian/"
_FOR_ANOTHER_SUITE = re.compile(r"~bpo|[+~]deb\d")


def is_archived(source: Source | None) -> bool:
    return isinstance(source, AptSource) and source.suite == _SUITES and _PLACE in (source.repository or "")


class SnapshotArchive(Supplier[AptSource]):
    """It only lists. Each of its values has an `apt` source of its own: the archive on the day that it came in."""

    def __str__(self) -> str:
        return f"the snapshot archive {redact(self._address or '')}".strip()

    @cached_property
    def _address(self) -> str | None:
        said = process.run(["apt-config", "dump", "--format", "%v%n", SETTING]).stdout.strip()
        return said.partition(_PLACE)[0] if _PLACE in said else None

    def _ask(self, path: str, patient: bool) -> dict[str, Any]:
        answer = Client(self.cache).get(f"{self._address}/mr/binary/{self.source.packages[0]}/{path}", patient=patient)
        try:
            return dict(answer.json())
        except (ValueError, TypeError):
            raise Unreachable(f"{self} answers {answer.status_code}, with no list of packages") from None

    def _listed(self, fresh: bool) -> dict[str, str]:
        """Each release, to its last upload."""

        def ask(_: bool) -> list[str]:
            return [it["binary_version"] for it in self._ask("", patient=False).get("result", ())]

        if self._address is None:
            return {}
        question = "archived", self._address, self.source.packages[0]
        uploads = sorted(self.cache.remember(question, ask, fresh_for=0 if fresh else FRESH_FOR), key=debian_order)
        # A rebuild (+b1) may be for other architectures only.
        return {debian_parts(it)[1]: it for it in uploads if not _FOR_ANOTHER_SUITE.search(it) and "+b" not in it}

    def published(self, fresh: bool) -> list[str]:
        return sorted(self._listed(fresh), key=version_key)

    def find(self, spec: str) -> Value | None:
        """None also for a release that was never built for this architecture."""
        upload = self._listed(False).get(spec)

        def ask(patient: bool) -> str | None:
            answer = self._ask(f"{quote(upload or '')}/binfiles?fileinfo=1", patient)
            hashes = [it["hash"] for it in answer.get("result", ()) if it["architecture"] == "amd64"]
            places = (place for it in hashes for place in answer["fileinfo"][it] if place["archive_name"] == "debian")
            return min((place["first_seen"] for place in places), default=None)

        question = "first seen", self._address, self.source.packages[0], upload
        day = upload and self.cache.remember(question, ask, fresh_for=math.inf)
        if not day:
            return None
        source = replace(self.source, suite=_SUITES, repository=f"{self._address}{_PLACE}{day}", allow_expired=True)
        return Value(spec, source, upload)
