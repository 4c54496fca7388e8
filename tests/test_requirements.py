import pytest

from bisect_env import requirements
from bisect_env.model.package import Package


@pytest.mark.parametrize(
    ("manager", "line", "allowed", "refused"),
    [
        ("pip", "lib<2,>=1.23.2", "1.26.4 1.23.2+cpu", "2.0.0 1.23.1"),
        ("pip", "Lib[fast] (==2.*); python_version > '3.8'", "2.1 2.0rc1", "3"),
        ("conda", "lib >=1.23,<2.0a0", "1.23.0 1.26.4", "2.0.0 1.22.9"),
        ("conda", "lib 3.11.*", "3.11.7 3.11", "3.12.0 3.110"),
        ("conda", "lib 1.2|>=3", "1.2.0 3.1", "1.2.1 2"),
        ("conda", "lib !=1.5.*", "1.6", "1.5.2"),
        ("deb", "lib:any (>= 1:2.3-1)", "1:2.3-1 2:0.1", "9.0 1:2.3~rc1-1"),
        ("deb", "lib (= 2.3-1)", "2.3-1", "2.3-1+b1"),
        ("rpm", "lib (= 2.3)", "2.3-7.el9", "2.4-1"),
    ],
)
def test_a_requirement_allows_what_its_manager_would(manager, line, allowed, refused):
    ((need,),) = requirements.of(Package(manager, "app", "1", requires=(line,)), "3.11.7")
    versions = [*allowed.split(), *refused.split()]
    assert need.name == "lib"
    assert [it for it in versions if need.allows(Package(manager, "lib", it))] == allowed.split()


def test_markers_and_extras_decide_what_is_required():
    lines = ("old; python_version < '3.11'", "fast; extra == 'speed'", "win; sys_platform == 'win32'", "always")
    package = Package("pip", "app", "1", requires=lines)
    assert [need.name for (need,) in requirements.of(package, "3.11")] == ["always"]
    assert [need.name for (need,) in requirements.of(package, "3.10.2", ["speed"])] == ["old", "fast", "always"]
