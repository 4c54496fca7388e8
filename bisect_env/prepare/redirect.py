"""Has a layer's libraries load also in a program whose RPATH leads to another copy, as torch's does."""

from collections.abc import Mapping
from pathlib import Path

from bisect_env import native
from bisect_env.model.description import Descriptions
from bisect_env.model.device import Attachment
from bisect_env.model.launch import Mount
from bisect_env.model.layer import Layer
from bisect_env.sources.layout import matches


def attachment(known: Descriptions, layers: Mapping[str, Layer], base: str, cache: Path) -> Attachment:
    paths = [
        f"{base}/layers/{component.name}/{path}"
        for component in known.among(layers)
        if component.redirected
        for path in (*layers[component.name].files, *layers[component.name].links)
        if matches(path, component.own) and str(Path(path).parent) in layers[component.name].library_dirs
    ]
    if not paths:
        return Attachment()
    sources = [Path(__file__).with_suffix(".c"), native.FREESTANDING_HEADER]
    module = native.build(cache, "redirect.so", sources, (*native.SHARED, *native.FREESTANDING))
    target = f"{base}/redirect.so"
    return Attachment(mounts=(Mount(module, target),), env={"LD_AUDIT": target, "BISECT_ENV_REDIRECT": ":".join(paths)})
