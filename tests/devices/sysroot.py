"""A folder that stands in for a machine's /sys and /dev."""

import os
import stat

from tests.machine import require

B70, LUNAR_LAKE, RADEON = "0000:03:00.0", "0000:00:02.0", "0000:0a:00.0"
RENDER_GROUP = 4242
_ZERO = os.makedev(1, 5)

NVIDIA_REPORT = """<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>570.86</driver_version>
  <gpu id="00000000:8B:00.0">
    <product_name>NVIDIA H100 80GB HBM3</product_name>
    <uuid>GPU-0a1b</uuid>
    <minor_number>3</minor_number>
    <vbios_version>96.00.99.00.01</vbios_version>
    <pci><pci_device_id>233010DE</pci_device_id><pci_bus_id>00000000:8B:00.0</pci_bus_id></pci>
  </gpu>
</nvidia_smi_log>
"""


class Sysroot:
    def __init__(self, folder):
        self.folder = folder
        (folder / "dev").mkdir()
        self.write("dev/kmsg", "")

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def log(self, *lines):
        with (self.folder / "dev/kmsg").open("a") as log:
            log.writelines(f"6,{number},1000,-;{line}\n SUBSYSTEM=pci\n" for number, line in enumerate(lines))

    def add(self, address, pci_id, driver=None, nodes=(), *, vendor="0x8086", kind="0x030000", bar=2**35, in_dev=True):
        folder = self.folder / "sys/bus/pci/devices" / address
        spans = [(0, 0), (2**40, 2**40 + bar - 1), *[(0, 0)] * 4, (2**41, 2**42)]
        resource = "".join(f"{start:#018x} {end:#018x} 0x0\n" for start, end in spans)
        for name, text in {"class": kind, "vendor": vendor, "device": pci_id, "resource": resource}.items():
            self.write(folder / name, f"{text}\n")
        if driver:
            (folder / "driver").symlink_to(f"../../drivers/{driver}")
        for node in nodes:
            (folder / "drm" / node).mkdir(parents=True)
            if in_dev:
                self.write(f"dev/dri/{node}", "")

    def add_b70(self, **options):
        self.add(B70, "0xe223", "xe", ("card0", "renderD129"), **options)

    def add_lunar_lake(self, **options):
        self.add(LUNAR_LAKE, "0x64a0", "xe", ("card1", "renderD128"), bar=2**28, **options)

    def add_radeon(self, address=RADEON, nodes=("card2", "renderD130"), **options):
        self.add(address, "0x744c", "amdgpu", nodes, vendor="0x1002", **options)
        self.write("dev/kfd", "")

    def add_nvidia(self, monkeypatch):
        """As a sandbox has it: nodes, nvidia-smi and libraries, and nothing in sysfs."""
        for node in ("nvidia2", "nvidia3", "nvidiactl", "nvidia-uvm"):
            self.write(f"dev/{node}", "")
        self.write("bin/nvidia-smi", f"#!/bin/sh\ncat <<'END'\n{NVIDIA_REPORT}END\n").chmod(0o755)
        self.write("stubs/libcuda.so.1", "stub")
        self.write("lib/libnvidia-encode.so.1", "video")
        self.write("lib/libGLX_nvidia.so.0", "vulkan")
        (self.folder / "lib/libcuda.so.1").symlink_to(self.write("lib/libcuda.so.570.86", "driver").name)
        monkeypatch.setenv("PATH", str(self.folder / "bin"), prepend=":")
        monkeypatch.setenv("LD_LIBRARY_PATH", f"{self.folder}/stubs:{self.folder}/lib")

    def make_nodes_real(self):
        """Character devices, with the numbers of /dev/zero, that only their group can open."""
        require(os.geteuid() == 0, "only root can make device nodes")
        for node in [*self.folder.glob("dev/dri/*"), *self.folder.glob("dev/nvidia*"), *self.folder.glob("dev/dxg")]:
            node.unlink()
            os.mknod(node, stat.S_IFCHR, _ZERO)
            os.chown(node, 0, RENDER_GROUP)
            node.chmod(0o660)
