"""The Intel GPUs that have a name here, each of which can be a virtual GPU."""

import csv
import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

_MARKETING = re.compile(r"^(intel|arc|pro|datacenter|gpu)+")


@dataclass(frozen=True)
class GpuModel:
    name: str  # as in `virtual:b70`
    aliases: tuple[str, ...]
    title: str
    architecture: str
    pci_ids: tuple[str, ...]  # the usual one first, or the one that `gpu` was asked for
    revision: int  # a PCI revision from which the driver works out `ip_version`, where the hardware does not tell it
    ip_version: str  # 20.2.0
    discrete: bool
    cores: int  # Xe cores, or dual sub-slices, of one tile
    sub_group_sizes: tuple[int, ...]
    has_xmx: bool  # the driver's view, which libsycl need not share
    drivers: tuple[str, ...]  # kernel modules, the usual one first
    ocloc_device: str

    @property
    def pci_id(self) -> str:
        return self.pci_ids[0]


@cache
def gpus() -> tuple[GpuModel, ...]:
    table = files(__package__).joinpath("gpus.tsv").read_text(encoding="utf-8")
    return tuple(
        GpuModel(
            name=row["names"].split(",")[0],
            aliases=tuple(row["names"].split(",")[1:]),
            title=row["title"],
            architecture=row["architecture"],
            pci_ids=tuple(row["pci_ids"].split(",")),
            revision=int(row["revision"], 16),
            ip_version=row["ip_version"],
            discrete=row["discrete"] == "yes",
            cores=int(row["cores"]),
            sub_group_sizes=tuple(map(int, row["sub_group_sizes"].split(","))),
            has_xmx=row["has_xmx"] == "yes",
            drivers=tuple(row["drivers"].split(",")),
            ocloc_device=row["ocloc_device"],
        )
        for row in csv.DictReader(table.splitlines(), delimiter="\t")
    )


def _plain(name: str) -> str:
    return _MARKETING.sub("", re.sub(r"\((r|tm)\)|[^a-z0-9]", "", name.lower()))


def gpu(name_or_pci_id: str) -> GpuModel | None:
    """The GPU meant by `b70`, `Arc Pro B70`, `0xe223` or `8086:e223`, in any letter case."""
    wanted = _plain(name_or_pci_id)
    for model in gpus():
        if wanted in map(_plain, (model.name, *model.aliases, model.title)):
            return model
    if number := re.fullmatch(r"(?:0x([0-9a-f]{1,4})|(?:8086:)?([0-9a-f]{4}))", name_or_pci_id.strip().lower()):
        pci_id = f"0x{int(number[1] or number[2], 16):04x}"
        for model in gpus():
            if pci_id in model.pci_ids:
                return replace(model, pci_ids=tuple(dict.fromkeys((pci_id, *model.pci_ids))))
    return None
