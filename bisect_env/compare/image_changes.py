"""Each difference of two images in words, with the factor that a search moves it with."""

from collections.abc import Iterator

from bisect_env.compare import image_packages
from bisect_env.compare.pair import ImagePair
from bisect_env.environments import Difference, anonymous, listing
from bisect_env.model.grid import ImageChange
from bisect_env.model.plan import IMAGE


def listed(pair: ImagePair) -> tuple[ImageChange, ...]:
    """A component's files are left out, since the component stands for them."""
    owners, rename = dict(_of_packages(pair)) | dict(_of_components(pair)), anonymous.renamer(this_host=False)
    folders = [name for name in owners if name.endswith("/")]

    def factor(difference: Difference) -> str:
        name = difference.name
        if difference.kind == "env":
            return f"env.{name}" if name in pair.variables else IMAGE
        holders = (name, difference.note.removeprefix("of "), *filter(name.startswith, folders))
        return next((owners[it] for it in holders if it in owners), IMAGE)

    found = []
    for difference in pair.differences:
        if (owner := factor(difference)) not in pair.components or difference.kind != "file":
            change = listing.change(difference, pair.secrets)
            if difference.kind == "file":
                change = change.replace("only in A", "removed").replace("only in B", "added")
            found.append(ImageChange(difference.kind, rename(difference.name), change, rename(owner)))
    return tuple(found)


def _of_components(pair: ImagePair) -> Iterator[tuple[str, str]]:
    for name in pair.components:
        yield name, name
        for side in pair.sides:
            yield from ((f"{it.name} ({it.manager})", name) for it in side.packages(name).values())
            yield from ((path, name) for path in side.parts.members(name).values())


def _of_packages(pair: ImagePair) -> Iterator[tuple[str, str]]:
    changes = image_packages.separate(pair, image_packages.environment_of(pair.sides))
    for name, factor in changes.factors.items():
        for package in (it for value in factor.values for it in value.packages):
            manager = "dpkg" if package.manager == "deb" else package.manager
            yield package.name if manager == "file" else f"{package.name} ({manager})", name
            yield f"{package.name} ({manager} in {package.prefix})", name
