"""`python -m sanity`: galaxy-importer, antsibull-docs' lint and `ansible-test sanity`. Arguments go to the last."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from ansible.release import __version__ as core_version

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = CHECKOUT / ".cache" / "sanity-home"
"""ansible-test keeps its environments under the home folder, so it gets one that lasts between runs."""

_PIP_VERSION = "24.2"


def main(arguments: list[str]) -> int:
    # Outside the checkout, because ansible-test checks no file that git ignores.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(ANSIBLE_COLLECTIONS_PATH=name, PYTHONPATH="")
        subprocess.run(["ansible-galaxy", "collection", "build", "--output-path", folder], cwd=CHECKOUT, check=True)
        tarball = next(folder.glob("*.tar.gz"))
        subprocess.run(["ansible-galaxy", "collection", "install", tarball], check=True)
        collection = folder / "ansible_collections" / "feastops" / "k8s"
        passed = {
            "galaxy-importer": _imports_cleanly(tarball),
            "antsibull-docs": _documents_cleanly(collection),
            "ansible-test": _is_sane(collection, arguments),
        }
    for check, outcome in passed.items():
        print(f"{check}: {'passed' if outcome else 'FAILED'}")
    return 0 if all(passed.values()) else 1


def _imports_cleanly(tarball: Path) -> bool:
    """Say whether galaxy-importer takes the tarball with no warning.

    The importer ends well whatever it has warned of, so its output decides too. `make lint` runs ansible-lint.
    """
    env = os.environ | {"GALAXY_IMPORTER_RUN_ANSIBLE_LINT": "false", "GALAXY_IMPORTER_CHECK_REQUIRED_TAGS": "true"}
    command = [sys.executable, "-m", "galaxy_importer.main", str(tarball)]
    done = subprocess.run(command, env=env, cwd=tarball.parent, stdout=subprocess.PIPE, text=True, check=False)
    print(*(line for line in done.stdout.splitlines() if not line.startswith("Loading")), sep="\n", flush=True)
    return done.returncode == 0 and not any(word in done.stdout for word in ("WARNING", "ERROR"))


def _documents_cleanly(collection: Path) -> bool:
    command = ["antsibull-docs", "lint-collection-docs", "--plugin-docs", "--validate-collection-refs=all"]
    return subprocess.run([*command, collection], check=False).returncode == 0


def _is_sane(collection: Path, arguments: list[str]) -> bool:
    (collection / "tests" / "sanity").mkdir(parents=True)
    shutil.copy(CHECKOUT / "tests" / "config.yml", collection / "tests")
    series = ".".join(core_version.split(".")[:2])
    (collection / "tests" / "sanity" / f"ignore-{series}.txt").write_text(_ignores(collection))
    script = HOME / ".ansible" / "test" / "cache" / f"get_pip_{_PIP_VERSION.replace('.', '_')}.py"
    script.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("get_pip.py"), script)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    command = ["ansible-test", "sanity", "--python", python, *arguments]
    return subprocess.run(command, env=os.environ | {"HOME": str(HOME)}, cwd=collection, check=False).returncode == 0


def _ignores(collection: Path) -> str:
    """Return the text of ansible-test's ignore file.

    ansible-test wants a line for each file, and a file for each of its versions.
    """
    lines = []
    for rule in yaml.safe_load((CHECKOUT / "tests" / "sanity" / "ignores.yml").read_text()):
        paths = [path for pattern in rule["files"] for path in sorted(collection.glob(pattern)) if path.stat().st_size]
        lines += [f"{path.relative_to(collection)} {rule['test']} # {rule['reason']}\n" for path in paths]
    return "".join(lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
