"""The `vm` runner: boots a kernel under qemu and runs launches on it, on the host's files and with no network."""

from bisect_env.runners.vm.qemu import kvm_offered
from bisect_env.runners.vm.runner import VmRunner

__all__ = ["VmRunner", "kvm_offered"]
