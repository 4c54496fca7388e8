"""Finds a GPU of the catalog by any of the names that people give it."""

import re
from dataclasses import replace

from bisect_env import catalog
from bisect_env.model.description import GpuModel

_MARKETING = re.compile(r"^(intel|arc|pro|datacenter|gpu|amd|radeon)+")
_PCI_ID = re.compile(r"0x(?P<short>[0-9a-f]{1,4})|(?:(?P<vendor>[0-9a-f]{4}):)?(?P<id>[0-9a-f]{4})")


def _plain(name: str) -> str:
    return _MARKETING.sub("", re.sub(r"\((r|tm)\)|[^a-z0-9]", "", name.lower()))


def gpu(name_or_pci_id: str) -> GpuModel | None:
    """The GPU meant by `b70`, `Arc Pro B70`, `RX 580`, `0xe223` or `8086:e223`, in any letter case."""
    known, wanted = catalog.load(), _plain(name_or_pci_id)
    for model in known.gpus:
        if wanted in map(_plain, (model.name, *model.aliases, model.title)):
            return model
    number = _PCI_ID.fullmatch(name_or_pci_id.strip().lower())
    if number is None:
        return None
    pci_id = f"0x{int(number['short'] or number['id'], 16):04x}"
    found = known.gpu_model(pci_id, number["vendor"] and f"0x{number['vendor']}")
    return found and replace(found, pci_ids=tuple(dict.fromkeys((pci_id, *found.pci_ids))))
