"""One bug gives one pattern whatever else is printed, and two bugs give two."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_env.judge.errors import kind, parts, pattern
from bisect_env.judge.reported import reported_error
from bisect_env.model.launch import Observation


def error_of(stderr="", stdout=""):
    return reported_error(Observation(exit_code=1, stdout=stdout, stderr=stderr))


def error_of_python(tmp_path, source, *arguments):
    (tmp_path / "test_it.py").write_text(source)
    command = [sys.executable, *arguments, "test_it.py"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    )
    assert done.returncode
    return error_of(done.stderr, done.stdout)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("got 1.5e-07, expected -3", "got nan, expected 12,000.25"),
        ("object at 0x7f3a2c", "object at 0xdeadbeef"),
        ("cannot open /tmp/tmpab_1x9zq/a.bin: gone", "cannot open ./build/x.o: gone"),
        ("No such file: '/home/a b/c'", "No such file: '/opt/lib-2.0/x.py'"),
        ("lost tmpqwertyui.npy", "lost tmp0a_b1c2d.npy"),
        ("2026-01-02T03:04:05.678Z ERROR lost", "2027-11-12T13:14:15.000Z ERROR lost"),
        ("Tue Dec 29 08:34:05 UTC 2026 ERROR lost", "Fri Jan  1 00:00:01 UTC 2027 ERROR lost"),
        ("timed out after 850ms", "timed out after 1.4 s"),
        ("timed out after 1m2.5s", "timed out after 59s"),
        ("Tried to allocate 20.00 MiB", "Tried to allocate 2 GiB"),
        ("job 123e4567-e89b-12d3-a456-426614174000 lost", "job ffffffff-aaaa-4bbb-8ccc-abcdefabcdef lost"),
        ("\x1b[31merror\x1b[0m: lost", "error: lost"),
        ("shapes [1, 2, 3] and (4,)", "shapes [ 7 ] and (5,)"),
        ("1 element differs on gpu0 in worker3", "20 elements differs on gpu1 in worker12"),
        ("broken in v2.0.2rc1", "broken in v1.26"),
        ("broken in 2.5.0+cu121", "broken in 2.6.0.dev20250101"),
        ("bad block 3fa9c1d2", "bad block 00417722"),
        ("AttributeError: Use `float64`.. Did you mean: 'float16'?", "AttributeError: Use `float64`."),
        ("NameError: no 'io'. Did you mean: 'id'? Or did you forget to import 'io'?", "NameError: no 'io'"),
    ],
)
def test_what_varies_for_one_bug_is_set_aside(one, other):
    assert pattern(one) == pattern(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ModuleNotFoundError: No module named 'a'", "ModuleNotFoundError: No module named 'b'"),
        ("ModuleNotFoundError: No module named 'urllib2'", "ModuleNotFoundError: No module named 'urllib3'"),
        ("ValueError: lost", "TypeError: lost"),
        ("KeyError: 'template'", "KeyError: 'temperature'"),
        ("no kernel for float16", "no kernel for float32"),
        ("libfoo.so.1: cannot open", "libbar.so.1: cannot open"),
        ("/l/x.so: undefined symbol: _ZN4sycl3_V15queueD1Ev", "/l/x.so: undefined symbol: _ZN4sycl3_V15eventD1Ev"),
        ("read/write failed", "open/close failed"),
        ("AssertionError at <string>:2", "AssertionError at <string>:3"),
    ],
)
def test_different_errors_stay_different(one, other):
    assert pattern(one) != pattern(other)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(), st.integers(), st.uuids(), st.binary(min_size=4, max_size=20))
def test_no_number_or_id_reaches_the_pattern(number, count, uuid, digest):
    error = f"ValueError: {number} at index {count} of {uuid}, sum {digest.hex()} ({number:.3f})"
    assert pattern(error) == "ValueError: # at index # of #, sum # (#)"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("urllib3.exceptions.MaxRetryError: lost", "MaxRetryError"),
        ("std::bad_alloc: std::bad_alloc", "bad_alloc"),
        ("test_a: KeyError: 'x'", "KeyError"),
        ("Assertion `x' failed", "assertion"),
        ("Error: lost", ""),
        ("", ""),
    ],
)
def test_the_kind_is_the_exceptions_type(error, expected):
    assert kind(error) == expected


NOISY = """
import atexit, logging, sys, threading, warnings
class Leaky:
    def __del__(self): raise OSError("in del")
kept = Leaky()
atexit.register(lambda: print("ERROR: could not flush the log", file=sys.stderr))
def optional():
    try: import nothing_here
    except ImportError: logging.warning("no plugin", exc_info=True)
optional()
warnings.warn("this failed to be new")
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (NOISY + "raise ValueError('bad sum\\nseed 4')", "ValueError: bad sum"),
        ("x = 1\nassert x > 0\nassert x > 1, ''[:0] or 'small'", "AssertionError: small"),
        ("x = 1\nassert x is None", "AssertionError at `assert x is None`"),
        ("raise AssertionError('\\nArrays are not equal\\n x: 1')", "AssertionError: Arrays are not equal"),
        ("try: {}['a']\nexcept KeyError: raise OSError('late')", "OSError: late"),
        ("try: {}['a']\nexcept KeyError as e: raise OSError('late') from e", "OSError: late, caused by KeyError: 'a'"),
        ("raise ExceptionGroup('g', [OSError('b'), KeyError('a')])", "ExceptionGroup: KeyError: 'a', OSError: b"),
        (
            "import subprocess, sys\nsubprocess.run([sys.executable, '-c', '[][0]'], check=True)",
            "IndexError: list index out of range",
        ),
        ("import sys\nsys.exit('the sums differ')", "the sums differ"),
        ("break", "SyntaxError: 'break' outside loop"),
        (NOISY.replace("atexit.register", "") + "sys.exit(1)", ""),
    ],
)
def test_pythons_own_errors_are_read(tmp_path, source, expected):
    assert error_of_python(tmp_path, source) == expected


SUITE = """
import unittest
class T(unittest.TestCase):
    def test_b(self): print("error: noise"); raise KeyError("x")
    def test_a(self): self.assertEqual(1, 2)
    def test_c(self): pass
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("-m", "unittest"), "test_a: AssertionError: 1 != 2; also test_b: KeyError: 'x'"),
        (("-m", "pytest", "--color=yes"), "T.test_a: AssertionError: 1 != 2; also T.test_b: KeyError: 'x'"),
        (("-m", "pytest", "--tb=no"), "T::test_a: AssertionError; also T::test_b: KeyError"),
    ],
)
def test_a_suite_is_known_by_all_its_failed_tests(tmp_path, arguments, expected):
    error = error_of_python(tmp_path, SUITE, *arguments)
    assert (error, len(parts(error))) == (expected, 2)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("a.out: t.c:4: main: Assertion `x == 1' failed.\nAborted (core dumped)", "Assertion `x == 1' failed"),
        (
            "terminate called after throwing an instance of 'std::runtime_error'\n  what():  lost",
            "std::runtime_error: lost",
        ),
        (
            "thread 'main' panicked at src/main.rs:2:5:\nindex out of bounds\nnote: run with",
            "panic: index out of bounds",
        ),
        (
            "panic: runtime error: divide by zero\n\ngoroutine 1 [running]:\nexit status 2",
            "panic: runtime error: divide by zero",
        ),
        ("==12==ERROR: AddressSanitizer: heap-use-after-free on address 0x1", "AddressSanitizer: heap-use-after-free"),
        (
            "t.cc:5: Failure\nValue of: ok()\n  Actual: false\n[  FAILED  ] A.B (0 ms)\n"
            "[  FAILED  ] 1 test, listed below:\n[  FAILED  ] A.B",
            "A.B: Value of: ok()",
        ),
        (
            "t.c:1:2: warning: x\nt.c:3:4: error: 'y' undeclared\nt.c:5:1: error: z\nmake: *** [M:2: all] Error 1",
            "error: 'y' undeclared",
        ),
        (
            "t.c:(.text+0x5): undefined reference to `f'\ncollect2: error: ld returned 1 exit status",
            "undefined reference to `f'",
        ),
        ("make: *** No rule to make target 'x'.  Stop.", "make: *** No rule to make target 'x'. Stop."),
        (
            "./a: error while loading shared libraries: libx.so: gone",
            "error while loading shared libraries: libx.so: gone",
        ),
        ("/bin/sh: 1: pyhton: not found", "pyhton: not found"),
        ("probe.sh: line 3: pyhton: command not found", "pyhton: not found"),
        ("version 3\nImportError: cannot import name x\nbye", "ImportError: cannot import name x"),
        ("libEGL error: no screen\nerror: bad sum\n1 test FAILED\ntook 3s", "error: bad sum"),
        ("FAIL: bad sum\nerror: no cache, continuing", "FAIL: bad sum"),
        ("12:00:01 [error] bad sum", "12:00:01 [error] bad sum"),
        ("fatal: not a git repository", "fatal: not a git repository"),
        ("cp: cannot stat 'x': No such file or directory", "cp: cannot stat 'x': No such file or directory"),
        (
            '[rank1]: Traceback (most recent call last):\n[rank1]:   File "a", line 1, in <module>\n'
            "[rank1]: OSError: x",
            "OSError: x",
        ),
        ("seed 12\nwarning: could not load the cache\n50%|#####", ""),
        ("W0101 12:00:00 failed to pin\nx.py:3: UserWarning: failed to pin\n  warn('failed to pin')", ""),
        ("errors: 0\n0 failed\nmax error: 1e-7", ""),
        ("g++ -Werror error.cpp -o error_test\nSegmentation fault (core dumped)", ""),
        ("could not find a cache\nstep 4", ""),
    ],
)
def test_the_error_is_found_on_either_stream(output, expected):
    assert (error_of(stderr=output), error_of(stdout=output)) == (expected, expected)


def test_the_last_line_before_a_hang_is_no_error():
    assert reported_error(Observation(timed_out=True, stderr="error: busy\n")) == ""
