import pytest

from bisect_env import devices
from bisect_env.errors import InputError, MachineError
from tests.devices.sysroot import B70, LUNAR_LAKE


def test_auto_is_none_on_a_machine_with_no_gpu(sysroot):
    sysroot.add("0000:02:00.0", "0x2000", "ast", ("card0",), vendor="0x1a03")
    sysroot.add("0000:00:1f.6", "0x15fc", "e1000e", kind="0x020000")
    assert devices.resolve("auto").kind == "none"


def test_auto_is_the_only_gpu(sysroot):
    sysroot.add_b70()
    device = devices.resolve("auto")
    assert (device.name, device.kind, device.pci_id, device.drivers) == (B70, "real", "0xe223", ("xe",))


def test_auto_lists_several_gpus_and_stops(sysroot):
    sysroot.add_lunar_lake()
    sysroot.add(B70, "0xe223")
    with pytest.raises(InputError, match="2 GPUs") as error:
        devices.resolve("auto")
    assert f"{LUNAR_LAKE}  Lunar Lake Arc (xe)" in error.value.tip
    assert f"{B70}  Arc Pro B70 (no driver)" in error.value.tip


def test_auto_in_a_container_is_the_gpu_that_it_was_given(sysroot):
    sysroot.add_lunar_lake(in_dev=False)
    sysroot.add_b70()
    assert devices.resolve("auto").name == B70


@pytest.mark.parametrize("spelled", [B70, "03:00.0", "00000000:03:00.0", "PCI-0000:03:00.0"])
def test_an_address_may_be_spelled_as_other_tools_print_it(sysroot, spelled):
    sysroot.add_b70()
    assert devices.resolve(spelled).name == B70


def test_two_gpus_keep_their_order(sysroot):
    sysroot.add_lunar_lake()
    sysroot.add_b70()
    assert [gpu.address for gpu in devices.resolve(f"{B70} + {LUNAR_LAKE}").gpus] == [B70, LUNAR_LAKE]
    with pytest.raises(InputError, match="twice"):
        devices.resolve(f"{B70}+03:00.0")


def test_an_empty_address_is_the_machines_fault_and_lists_the_gpus(sysroot):
    sysroot.add_b70()
    with pytest.raises(MachineError, match=r"no GPU at 0000:04:00\.0") as error:
        devices.resolve("04:00.0")
    assert B70 in error.value.tip


@pytest.mark.parametrize(
    ("name", "meant"), [("virtual:lunarlak", "lunar-lake"), ("b70", "virtual:b70"), ("virtal:b70", "virtual:b70")]
)
def test_a_wrong_name_gets_the_nearest_right_one(name, meant):
    with pytest.raises(InputError) as error:
        devices.resolve(name)
    assert f"'{meant}'" in error.value.tip


def test_a_virtual_gpu_says_what_it_cannot_show():
    device = devices.resolve("virtual:0xe223")
    assert (device.name, device.pci_id) == ("virtual:0xe223", "0xe223")
    assert "wrong results" in device.cannot_show
