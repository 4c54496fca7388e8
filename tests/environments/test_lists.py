"""Requirements files, locks and conda exports, as people save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisect_env.environments import reader
from bisect_env.errors import InputError
from bisect_env.model.events import ignore
from bisect_env.model.package import Indexes

PINS = "numpy==2.2.3\nTyping_Extensions==4.13.2\n"
HASH = "ab" * 32


def read(folder, content, name="list.txt", python="3.11.7"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return reader.read(name, folder, folder, ignore, python)


def pins(inventory):
    return {it.factor: it.url or it.version for it in inventory.packages}


@pytest.mark.parametrize(
    "content",
    [
        PINS,
        PINS.replace("\n", "\r\n").encode("utf-16"),
        PINS.encode("utf-8-sig"),
        PINS.replace("\n", "\r").strip(),
        "# made by hand\n\n  numpy == 2.2.3  # arrays\n\ttyping.extensions[all]===4.13.2\n",
        f"numpy==2.2.3 \\\n    --hash=sha256:{HASH}\n    # via pandas\ntyping-extensions==4.13.2",
        f'{PINS}pywin32==1 ; sys_platform == "win32"\nnumpy==1.0; python_version < "3.9"\n',
        f"{PINS}numpy==2.2.3\n--pre --prefer-binary\n--no-binary :all:\n",
        "Package           Version\n----------------- -------\nnumpy             2.2.3\ntyping_extensions 4.13.2\n",
    ],
)
def test_a_file_as_it_is_really_saved_reads_as_the_clean_one(tmp_path, content):
    assert pins(read(tmp_path, content)) == {"pip.numpy": "2.2.3", "pip.typing-extensions": "4.13.2"}


def test_included_files_constraints_options_and_addresses(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVER", "127.0.0.1")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_text("-c limits.txt\nscipy\n-f wheels\n")
    (tmp_path / "more/limits.txt").write_text("scipy==1.15.2\nunused==1\n")
    found = read(
        tmp_path,
        """-r more/base.txt
        --index-url=http://${SERVER}/one --extra-index-url http://127.0.0.1/two
        torch==2.7.0+cu128
        -e git+https://127.0.0.1/app.git@abc#egg=My_App
        lib @ http://127.0.0.1/lib-1.0.tar.gz ; python_version > "3"
        http://127.0.0.1/whl/other_one-2.0%2Bxpu-py3-none-any.whl
        tqdm>=4
        """,
    )
    assert pins(found) == {
        "pip.scipy": "1.15.2",
        "pip.torch": "2.7.0+cu128",
        "pip.my-app": "git+https://127.0.0.1/app.git@abc#egg=My_App",
        "pip.lib": "http://127.0.0.1/lib-1.0.tar.gz",
        "pip.other-one": "http://127.0.0.1/whl/other_one-2.0%2Bxpu-py3-none-any.whl",
    }
    assert found.indexes == Indexes("http://127.0.0.1/one", ("http://127.0.0.1/two",), (str(tmp_path / "wheels"),))
    assert [(it.requirement, it.where) for it in found.unpinned] == [("tqdm>=4", "list.txt:7")]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("pandas = 2.2", "list.txt:3: cannot read 'pandas = 2.2'"),
        ("<<<<<<< HEAD", "list.txt:3: cannot read"),
        ("--index-ulr x", "list.txt:3: cannot read '--index-ulr x': pip has no option"),
        ("numpy==1.0", "list.txt:3: numpy is pinned otherwise at list.txt:1"),
        ("-r gone.txt", "list.txt:3: there is no file gone.txt"),
        ("-r list.txt", "include each other"),
        ("http://me:hunter2@127.0.0.1/download", "list.txt:3: cannot read 'http://***@"),
    ],
)
def test_a_line_that_cannot_be_read_gets_its_file_and_line(tmp_path, line, said):
    with pytest.raises(InputError) as caught:
        read(tmp_path, PINS + line)
    assert said in caught.value.message


@given(
    st.lists(
        st.sampled_from(
            [*"-erc=@;#[]\\ '\"/.:<1a\n", "--hash", "git+", "://", "dependencies:", "[[package]]", "@EXPLICIT"]
        ),
        max_size=12,
    )
)
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    try:
        assert read(tmp_path_factory.getbasetemp(), "".join(pieces)).packages
    except InputError as error:
        assert error.message


UV = """version = 1
[[package]]
name = "app"
version = "1"
source = { virtual = "." }
dependencies = [
  { name = "numpy", version = "1.26.4", source = { registry = "wheels" }, marker = "python_full_version < '3.12'" },
  { name = "numpy", version = "2.2.3", source = { registry = "wheels" }, marker = "python_full_version >= '3.12'" },
  { name = "client", extra = ["fast"] },
  { name = "colorama", marker = "sys_platform == 'win32'" },
]
optional-dependencies.docs = [{ name = "colorama" }]
dev-dependencies.dev = [{ name = "tester" }]
""" + "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\n{more}\n'
    for name, version, source, more in [
        ("numpy", "1.26.4", 'registry = "wheels"', f'wheels = [{{ url = "x", hash = "sha256:{HASH}" }}]'),
        ("numpy", "2.2.3", 'registry = "wheels"', ""),
        ("client", "1", 'git = "http://127.0.0.1/c?rev=main#abc"', 'optional-dependencies.fast = [{ name = "speed" }]'),
        *((it, "1", 'registry = "wheels"', "") for it in ("speed", "tester", "colorama")),
    ]
)


@pytest.mark.parametrize(("python", "numpy"), [("3.11.7", "1.26.4"), ("3.12", "2.2.3")])
def test_a_uv_lock_gives_what_uv_sync_installs(tmp_path, python, numpy, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    found = read(tmp_path, UV, "uv.lock", python)
    assert pins(found) == {
        "pip.numpy": numpy,
        "pip.client": "git+http://127.0.0.1/c@abc",
        "pip.speed": "1",
        "pip.tester": "1",
    }
    assert found.tool == "uv"


def test_a_pylock_and_a_poetry_lock(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    pylock = f"""lock-version = "1.0"
default-groups = ["dev"]
packages = [
  {{ name = "numpy", version = "2.2.3", wheels = [{{ url = "http://127.0.0.1/n.whl", hashes.sha256 = "{HASH}" }}] }},
  {{ name = "tester", version = "1", marker = "'dev' in dependency_groups" }},
  {{ name = "docs", version = "1", marker = "'docs' in extras" }},
]"""
    poetry = f"""[[package]]
name = "NumPy"
version = "2.2.3"
files = [{{ file = "n.whl", hash = "sha256:{HASH}" }}]
[[package]]
name = "tester"
version = "1"
groups = ["main", "dev"]
markers = {{ main = 'sys_platform == "win32"' }}
[[package]]
name = "colorama"
version = "1"
markers = 'sys_platform == "win32"'
[[package]]
name = "docs"
version = "1"
optional = true
[metadata]
lock-version = "2.1"
"""
    for found in (read(tmp_path, pylock, "pylock.toml"), read(tmp_path, poetry, "poetry.lock")):
        assert pins(found) == {"pip.numpy": "2.2.3", "pip.tester": "1"}
        assert found.packages[0].hashes == (HASH,)


@pytest.mark.parametrize(
    "content",
    [
        "channels: [conda-forge]\ndependencies:\n  - python=3.12.1=h1_0\n  - pip:\n      - tqdm==4.1\nprefix: /a\n",
        "# platform: linux-64\npython=3.12.1=h1_0\ntqdm=4.1=pypi_0\n",
    ],
)
def test_a_conda_export_names_its_python(tmp_path, content):
    found = read(tmp_path, content)
    assert pins(found) == {"conda.python": "3.12.1", "pip.tqdm": "4.1"}
    assert (found.python.version, found.packages[0].build) == ("3.12.1", "h1_0")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "env.yml",
            "dependencies:\n  - python=3.12\n  - numpy\n",
            "env.yml:3:5: 'numpy' is not a pinned conda package",
        ),
        ("uv.lock", "version = 1\n[[package]]\n<<<<<<< HEAD\n", "uv.lock:3: this is not TOML"),
        ("pyproject.toml", '[project]\nname = "a"\n', "pins no packages"),
        ("empty.txt", "# nothing\n", "pins no packages"),
    ],
)
def test_a_file_that_pins_nothing_exactly_says_so(tmp_path, name, content, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, content, name)
