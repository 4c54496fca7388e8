"""The lines to paste that keep packages at a value: for a shell, or for the Dockerfile of an image."""

import shlex
from collections.abc import Iterator, Sequence

from bisect_env.model.package import Environment, Package
from bisect_env.model.plan import Factor, Value
from bisect_env.model.source import AptSource, CondaSource, PypiSource

_SYSTEM_PREFIXES = ("", "/", "/usr", "/usr/local")
_REMOVERS = {"deb": "apt-get remove --yes", "rpm": "dnf remove --assumeyes", "pacman": "pacman -R --noconfirm"}


def lines(factor: Factor, kept: Value, failing: Value, environment: Environment) -> tuple[str, ...]:
    if kept.pin:
        return kept.pin
    if factor.kind == "env":
        name = factor.variable
        return (f"unset {name}" if kept.name is None else f"export {name}={shlex.quote(kept.name)}",)
    if factor.kind == "component":
        return (_of_component(factor, kept, environment),)
    if kept.python and not kept.packages:
        return (f"# Make the environment anew with Python {kept.name}.",)
    gone = [it for it in failing.packages if it.name not in {other.name for other in kept.packages}]
    same = [(it.name, it.version, it.build) for it in kept.packages] == [
        (it.name, it.version, it.build) for it in failing.packages
    ]
    commands = list(_removal(gone, environment))
    if kept.packages:
        commands.append(install(kept.packages, environment, again=same))
    in_image = bool(environment.pythons) or any(it.in_image for it in (*kept.packages, *failing.packages))
    return tuple(f"RUN {it}" if in_image and not it.startswith("#") else it for it in commands)


def _of_component(factor: Factor, kept: Value, environment: Environment) -> str:
    version = kept.version or ""
    match kept.source:
        case PypiSource(package):
            return install([Package("pip", package, version)], environment)
        case CondaSource(package):
            return install([Package("conda", package, version)], environment)
        case AptSource(packages) if "{" not in packages[0]:
            return install([Package("deb", packages[0], version)], environment)
    return f"# Use {factor.name} {kept.name}." if kept.name else f"# Leave {factor.name} out."


def install(packages: Sequence[Package], environment: Environment, *, again: bool = False) -> str:
    """With `again`, over a copy of the same version whose files were changed."""
    first, names = packages[0], shlex.join(package.name for package in packages)

    def pinned(separator: str) -> str:
        return shlex.join(f"{package.name}{separator}{package.version}" for package in packages)

    if first.manager == "pip":
        wanted = shlex.join(f"{it.name} @ {it.url}" if it.url else f"{it.name}=={it.version}" for it in packages)
        if environment.tool != "pip":
            return f"{environment.tool} add {wanted}"
        return f"{_pip(first)} install{' --force-reinstall' * again} {wanted}"
    if first.manager == "conda":
        wanted = shlex.join("=".join(filter(None, (it.name, it.version, it.build))) for it in packages)
        return f"conda install --yes{_prefix(first)}{' --force-reinstall' * again} {wanted}"
    if first.manager == "deb":
        fetch = f"apt-get install --yes {'--reinstall' if again else '--allow-downgrades'} {pinned('=')}"
        return f"apt-get update && {fetch} && apt-mark hold {names}"
    if first.manager == "rpm":
        return f"dnf {'reinstall' if again else 'install'} --assumeyes {pinned('-')} && dnf versionlock add {names}"
    if first.manager == "pacman":
        return f"pacman -U --noconfirm {' '.join(f'{it.name}-{it.version}-*.pkg.tar.zst' for it in packages)}"
    return f"# Put {first.name} back as the passing side has it."


def _removal(packages: Sequence[Package], environment: Environment) -> Iterator[str]:
    if not packages:
        return
    first, names = packages[0], shlex.join(package.name for package in packages)
    if first.manager == "pip" and environment.tool == "pip":
        yield f"{_pip(first)} uninstall --yes {names}"
    elif first.manager == "pip":
        yield f"{environment.tool} remove {names}"
    elif first.manager == "conda":
        yield f"conda remove --yes --force{_prefix(first)} {names}"
    elif first.manager == "file":
        yield f"rm -r {shlex.quote(first.name)}" if first.in_image else f"# Remove {first.name} from the environment."
    else:
        yield f"{_REMOVERS[first.manager]} {names}"


def _pip(package: Package) -> str:
    return "pip" if package.prefix in _SYSTEM_PREFIXES else shlex.quote(f"{package.prefix}/bin/pip")


def _prefix(package: Package) -> str:
    return f" --prefix {shlex.quote(package.prefix)}" if package.prefix else ""
