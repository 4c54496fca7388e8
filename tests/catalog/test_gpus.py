import pytest

from bisect_env import catalog
from bisect_env.catalog.gpus import gpu


@pytest.mark.parametrize("name", ["b70", "B70", "Arc Pro B70", "Intel(R) Arc(TM) Pro B70", "0xE223", "8086:e223"])
def test_a_gpu_is_found_however_it_is_spelled(name):
    assert gpu(name).facts["ip_version"] == "20.2.0"


@pytest.mark.parametrize("name", ["rx7900", "RX 7900 XTX", "AMD Radeon RX 7900 XTX", "navi31", "1002:744c"])
def test_a_radeon_is_found_too(name):
    assert gpu(name).facts["gfx_target"] == "gfx1100"


def test_a_gpu_asked_for_by_id_has_that_id():
    assert (gpu("0xe209").name, gpu("0xe209").pci_id, gpu("b580").pci_id) == ("b580", "0xe209", "0xe20b")


def test_every_name_and_id_leads_to_its_own_gpu():
    for model in catalog.load().gpus:
        assert {gpu(key).name for key in (model.name, *model.aliases, *model.pci_ids)} == {model.name}


@pytest.mark.parametrize("name", ["", "b7", "0x1234", "arc", "radeon", "8086:744c"])
def test_nothing_else_is_a_gpu(name):
    assert gpu(name) is None
