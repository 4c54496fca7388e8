"""A user's home with a project in it, and the program run there by root or an ordinary user, with or without mounts."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from bisect_env import files
from tests import project
from tests.machine import ROOT, require

USER, GROUP, TEAM = 4321, 4321, 4322  # ids that no passwd knows
# As on Ubuntu 24.04, where a user namespace can be made and nothing can be mounted in it.
NO_MOUNTS = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
  struct sock_filter rules[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mount, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 13), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 99;
  return execvp(words[1], words + 1);
}
"""


class Home:
    def __init__(self, path, ordinary):
        self.path = path
        self.ordinary = ordinary
        self.switches = ordinary and os.getuid() == 0
        self.folder = path / "my project, v1: é"
        self.cache = path / "cache"
        self.folder.mkdir()
        self.mounts_allowed = True
        self.own_shm = True  # where /dev/shm is watched, other tests must not write to it
        self.setup = []  # shell commands for root, in a mount namespace of the run's own
        self.groups = [TEAM]

    def write(self, run, *factors, **keys):
        project.write(self.folder, "device: none", "env.V: [1, 2]", *factors, run=run, **keys)
        self.give(self.path)

    def give(self, path):
        if self.switches:
            subprocess.run(["chown", "-hR", f"{USER}:{GROUP}", path], check=True)

    def run(self, *arguments, code=0, after=""):
        words = [Path(sys.executable).with_name("bisect-env"), *arguments]
        if not self.mounts_allowed:
            words.insert(0, project.compile_c(NO_MOUNTS, self.path / "no-mounts"))
            if self.own_shm and os.getuid() == 0:
                self.setup = ["mount -t tmpfs tmpfs /dev/shm"]
        if self.switches:
            groups = ",".join(map(str, self.groups))
            words = ["setpriv", f"--reuid={USER}", f"--regid={GROUP}", f"--groups={groups}", *words]
        script = "\n".join([*self._reach(), *self.setup, f"{shlex.join(map(str, words))} {after}"])
        private = ["unshare", "--mount"] if os.getuid() == 0 else []
        env = {**os.environ, "BISECT_ENV_CACHE": str(self.cache), "HOME": str(self.path)}
        done = subprocess.run([*private, "sh", "-ec", script], cwd=self.folder, env=env, capture_output=True, text=True)
        assert code is None or done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def shell(self, command, **options):
        return self.run("shell", "m.yaml", "--", command, **options).stdout

    def causes(self):
        found = json.loads(self.run("run", "m.yaml", "--quick", "--format", "json").stdout)["probes"][0]
        return project.changes(found)

    def kept(self, pattern):
        return {path.read_text() for path in self.folder.glob(f"bisect-env-runs/m/trials/{pattern}")}

    def _reach(self):
        """Shows the user the program and its Python, where they lie in a folder such as /root."""
        needed = {Path(path).resolve() for path in (ROOT, sys.prefix, sys.base_prefix)} if self.switches else ()
        closed = {parent for path in needed for parent in path.parents if not parent.stat().st_mode & 1}
        outermost = sorted(parent for parent in closed if closed.isdisjoint(parent.parents))
        for number, parent in enumerate(outermost):
            aside = self.path / f"aside-{number}"
            aside.mkdir(exist_ok=True)
            yield f"mount -t tmpfs -o mode=755 tmpfs {aside}"
            for path in (path for path in needed if parent in path.parents):
                target = aside / path.relative_to(parent)
                yield f"mkdir -p {target}; mount --bind {path} {target}"
            yield f"mount --move {aside} {parent}"


@pytest.fixture(params=["root", "user"])
def home(request):
    if request.param == "root":
        require(os.getuid() == 0, "needs root")
    path = Path(tempfile.mkdtemp(prefix="bisect-env-test-"))
    path.chmod(0o755)
    yield Home(path, request.param == "user")
    files.remove(path)


@pytest.fixture
def segment():
    """A name in /dev/shm."""
    path = Path(f"/dev/shm/bisect-env-test-{uuid.uuid4().hex}")
    yield path
    files.remove(path)
