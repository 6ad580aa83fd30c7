"""The collection as people get it: from a tarball or a git URL, and installed outside the checkout."""

import subprocess
import sys
from pathlib import Path

from tests.support.modules import ansible_environment
from tests.support.paths import ROOT

TOOLS = Path(sys.executable).parent


def run(*command, env=None, cwd=None, fails=False):
    done = subprocess.run(
        command,
        env=ansible_environment(env),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    return done.stdout


def build_tarball(folder):
    run(TOOLS / "ansible-galaxy", "collection", "build", "--output-path", folder, cwd=ROOT)
    return next(folder.glob("*.tar.gz"))


def git_url():
    return f"git+file://{ROOT},{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"


def install(source, folder, programs=TOOLS):
    """Return the variables with which Ansible finds this copy, and no other."""
    env = {
        "ANSIBLE_COLLECTIONS_PATH": folder / "collections",
        "PYTHONPATH": "",
        "ANSIBLE_PYTHON_INTERPRETER": programs / "python",
    }
    run(programs / "ansible-galaxy", "collection", "install", source, env=env)
    return env
