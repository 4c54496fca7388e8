"""`bisect-env versions`."""

import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_env.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from bisect_env.sources import Sources


def command(
    component: Annotated[
        str, typer.Argument(metavar="COMPONENT", help="A known component, such as libsycl, or pip.NAME or conda.NAME.")
    ],
    series: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another series of versions: libsycl has nightlies and releases.")
    ] = None,
) -> None:
    """List a component's published versions, oldest first, without pre-releases."""
    from bisect_env import catalog, files
    from bisect_env.cli import progress
    from bisect_env.sources import Sources

    if component.lower().startswith(("pip.", "conda.")):
        with progress.listen() as on_event, Sources(catalog.load(), files.cache_folder(), on_event) as sources:
            found = _of_package(component.lower(), sources)
        sys.stdout.write("".join(f"{version}\n" for version in found))
        return
    name = catalog.canonical(component)
    if name is None:
        raise InputError(f"'{component}' is not a known component", did_you_mean(component, catalog.load().components))
    others = [origin.series for origin in catalog.load().components[name].origins if origin.series]
    if series is not None and series not in others:
        raise InputError(f"{name} has no series '{series}'", did_you_mean(series, others) if others else None)
    with progress.listen() as on_event, Sources(catalog.load(), files.cache_folder(), on_event) as sources:
        found = sources.versions(name, series=series)
    sys.stdout.write("".join(f"{version}\n" for version in found))


def _of_package(factor: str, sources: "Sources") -> list[str]:
    from packaging.utils import canonicalize_name

    from bisect_env.model.package import Environment, Package
    from bisect_env.sources.package_sources import PackageSources
    from bisect_env.versions import is_pre_release

    manager, _, name = factor.partition(".")
    like = Package("pip", canonicalize_name(name), "") if manager == "pip" else Package("conda", name, "")
    valid = re.fullmatch(r"\w[\w.+-]*", name, re.ASCII)
    found = PackageSources(sources, Environment()).releases(like, None, fresh=True) if valid else []
    if not found:
        raise InputError(f"no {'index' if manager == 'pip' else 'channel'} has a package '{name}'", "Check its name.")
    return [it.version for it in found if not is_pre_release(it.version)]
