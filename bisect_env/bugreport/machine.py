"""The factors for the machine of a report: its device, kernel, driver and system."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bisect_env import devices
from bisect_env.bugreport import vendors
from bisect_env.bugreport.pasted import Fact, Reading
from bisect_env.bugreport.pasted.claim import GPU, GPU_KIND, KERNEL, MODULE, OS, PCI_ID, SOFTWARE
from bisect_env.bugreport.pasted.hardware import VENDOR_IDS
from bisect_env.catalog.gpus import gpu
from bisect_env.matrix.spec import FactorSpec
from bisect_env.model.description import GpuModel
from bisect_env.model.device import NVIDIA_DRIVER
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER, Kind

_IMAGES = {"ubuntu": "ubuntu", "debian": "debian", "fedora": "fedora", "rocky linux": "rockylinux/rockylinux"}


def _sourced(reading: Reading, *keys: str) -> dict[str, Fact]:
    """For each side that has one of `keys`, the first, under a comment that says where it came from."""
    sides = {"good": reading.good, "bad": reading.bad}
    found = {side: next((facts[key] for key in keys if key in facts), None) for side, facts in sides.items()}
    return {f"{side}: {fact.value}, from line {fact.line}": fact for side, fact in found.items() if fact}


def _factor(name: Kind, values: Sequence[str], comments: tuple[str, ...], *, active: bool = True) -> FactorSpec:
    return replace(FactorSpec.listing(name, name, *dict.fromkeys(values), comments=comments), active=active)


def _models(reading: Reading, vendor: str | None) -> dict[str, GpuModel]:
    """Each under a comment. Where the sides name none of the catalog's, the one most like what is spoken of."""
    told = {why: gpu(fact.value) for why, fact in _sourced(reading, PCI_ID, GPU).items()}
    if found := {why: it for why, it in told.items() if it and VENDOR_IDS.get(it.vendor_id) == vendor}:
        return found
    claims = [it for it in reading.claims if it.key in (GPU, GPU_KIND, PCI_ID) and vendors.of_device(it) == vendor]
    counts = Counter(claim.value for claim in claims)
    ranked = sorted(claims, key=lambda it: (it.side in ("good", "untried"), not it.written, -counts[it.value]))
    return {f"inferred: most like the GPU of line {it.line}": model for it in ranked[:1] if (model := gpu(it.value))}


def _virtual(model: GpuModel) -> str:
    usual = gpu(model.name)
    return f"virtual:{model.name if usual and usual.pci_id == model.pci_id else model.pci_id}"


def device(reading: Reading, vendor: str | None) -> tuple[FactorSpec, list[GpuModel]]:
    """The factor, and the models that it has as virtual GPUs."""
    if vendor == SOFTWARE:
        return _factor(DEVICE, ["cpu"], ("inferred: the report's driver runs on the CPU",)), []
    told = _models(reading, vendor)
    models = list({model.name: model for model in told.values()}.values())
    if not models:
        why = "inferred: no virtual GPU fits the report's, so this is the machine's own GPU, or none"
        return _factor(DEVICE, ["auto"], (why,)), []
    here = {one.pci_id: one.address for one in devices.discover()[::-1]}
    real = [next((here[pci_id] for pci_id in model.pci_ids if pci_id in here), None) for model in models]
    titles = " and ".join(model.title for model in models)
    if all(real):
        return _factor(DEVICE, list(map(str, real)), (*told, f"this machine's {titles}")), []
    why = f"A virtual {titles} answers queries and compiles, but runs nothing. With the real one, write auto."
    return _factor(DEVICE, list(map(_virtual, models)), (*told, why)), models


def _kernel(reading: Reading, virtual: Sequence[GpuModel]) -> FactorSpec | None:
    modules, releases = _sourced(reading, MODULE), _sourced(reading, KERNEL)
    if modules and not reading.differs(KERNEL):
        names = [fact.value for fact in modules.values()]
        served = bool(virtual) and all(name in model.drivers for model in virtual for name in names)
        return _factor(KERNEL_DRIVER, names, (*modules, *releases), active=served)
    why = "Switch this on to boot the report's kernel, once it is installed here or has a source."
    values = [fact.value for fact in releases.values()]
    return _factor(KERNEL_DRIVER, values, (*releases, *modules, why), active=False) if releases else None


def _nvidia_driver(reading: Reading) -> FactorSpec | None:
    claims = (claim for claim in reading.claims if claim.key == NVIDIA_DRIVER)
    told = {fact.value: why for why, fact in _sourced(reading, NVIDIA_DRIVER).items()}
    for claim in claims:
        told.setdefault(claim.value, f"also named: {claim.value}, from line {claim.line}")
    why = "Switch this on to be asked to install each of these drivers when a trial needs it."
    spec = FactorSpec.listing(NVIDIA_DRIVER, "host", *list(told)[:8], comments=(*list(told.values())[:8], why))
    return replace(spec, active=False) if told else None


def _image(reading: Reading) -> FactorSpec | None:
    systems = _sourced(reading, OS)
    parts = [fact.value.rpartition(" ") for fact in systems.values()]
    images = [f"{_IMAGES[name]}:{version}" if name in _IMAGES else "IMAGE" for name, _, version in parts]
    why = "Switch this on to run in containers of that system."
    return _factor(IMAGE, images, (*systems, why), active=False) if systems else None


def surroundings(reading: Reading, vendor: str | None, virtual: Sequence[GpuModel]) -> list[FactorSpec]:
    """Mostly switched off, since another machine's kernel, driver or system is seldom at hand."""
    driver = _nvidia_driver(reading) if vendor == vendors.NVIDIA else None
    return [spec for spec in (_kernel(reading, virtual), driver, _image(reading)) if spec]
