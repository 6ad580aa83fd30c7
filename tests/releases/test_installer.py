"""The installer of requirements, as a process with the real uv, against an index that the test serves."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import zlib

import pytest

from lab import runtime
from tests.support.index import Index, wheel
from tests.support.modules import leaks
from tests.support.paths import ROOT

BIN = ROOT / ".cache" / "feast" / "bin"


class Pod:
    def __init__(self, folder, index):
        self.repository, self._packages = folder / "repository", folder / "packages"
        self.repository.mkdir()
        self._packages.mkdir()
        # It has no home to write to.
        self.env = {"PATH": f"{BIN}:{os.defpath}", "HOME": "/dev/null", "UV_INDEX_URL": index.url}
        self.env |= {"FEAST_RUNTIME_PACKAGES": str(self._packages), "UV_HTTP_RETRIES": "0", "TOKEN": index.PASSWORD}
        self.env["HTTPS_PROXY"] = index.url  # It is no proxy, so that nothing reaches the public index.

    def install(self, requirements, *arguments, lock="", fails=False, file="requirements.txt", encoding="utf-8"):
        """Return what the installer prints. `requirements` is a list, or the text of a file."""
        if isinstance(requirements, str):
            (self.repository / file).write_text(requirements, encoding)
        given = json.dumps(requirements if isinstance(requirements, list) else file)
        command = [BIN / "python", runtime.mounted() / "feast_packages.py", *arguments]
        released = {} if lock is None else {"FEAST_RUNTIME_LOCK": lock}
        ended = self._run(command, FEAST_RUNTIME_REQUIREMENTS=given, **released)
        assert ended.returncode == fails, ended.stdout
        assert not leaks(ended.stdout)
        return ended.stdout

    def python(self, code):
        ended = self._run([BIN / "python", "-S", runtime.mounted() / "feast_launcher.py", "python3", "-c", code])
        return ended.stdout.strip()

    @property
    def added(self):
        return sorted(it.name.removesuffix(".dist-info") for it in self._packages.glob("site/*.dist-info"))

    @property
    def lock(self):
        return json.loads((self._packages / "lock.json").read_text())["lock"]

    @property
    def lock_text(self):
        return zlib.decompress(base64.b64decode(self.lock)).decode()

    def without_repository(self, requirements=None):
        """Install as the Job of a backup or a rollback does, which has the lock and an empty folder."""
        lock = self.lock
        shutil.rmtree(self.repository)
        shutil.rmtree(self._packages / "site")
        self.repository.mkdir()
        return self.install(requirements, "--no-repository", lock=lock)

    def _run(self, command, **variables):
        env, output = self.env | variables, {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=self.repository, env=env, text=True, check=False, **output)


def packed(*fields):
    return base64.b64encode(zlib.compress(json.dumps(fields).encode())).decode()


@pytest.fixture
def index():
    with Index() as index:
        index.publish("bands", "1.0", "import steps", needs=["steps", "six>=1"])
        index.publish("steps", "1.0")
        yield index


@pytest.fixture
def pod(tmp_path, index):
    return Pod(tmp_path, index)


def test_what_the_image_meets_asks_nothing_of_the_index(pod, index):
    pod.install("feast[redis]==0.69.0\npandas>=2  # For the functions.\n")

    assert (pod.added, index.asked) == ([], [])


def test_packages_are_added_and_hide_nothing_of_the_images(pod, index):
    index.publish("six", "99.0")
    index.publish("hooked", "1.0", files={"hooked.pth": "import os; os.environ['HOOKED'] = 'yes'", "yaml.py": "1 / 0"})

    pod.install(["bands", "hooked"])

    assert pod.added == ["bands-1.0", "hooked-1.0", "steps-1.0"]
    assert pod.python("import os, bands, yaml; print(bands.steps.VERSION, os.environ['HOOKED'])") == "1.0 yes"


def test_a_lock_gives_the_same_files_and_refuses_others(pod, index):
    pod.install(["bands"])
    lock = pod.lock
    index.publish("steps", "2.0")

    pod.install(["bands"], lock=lock)
    assert (pod.added, pod.lock) == (["bands-1.0", "steps-1.0"], lock)
    index.publish("steps", "1.0", "print('swapped')")
    assert "Hash mismatch" in pod.install(["bands"], lock=lock, fails=True)


def test_an_edit_of_the_requirements_moves_only_the_packages_that_have_to_move(pod, index):
    index.publish("zones", "1.0")
    pod.install("bands\nzones\n")
    for name in ("bands", "steps", "zones"):
        index.publish(name, "2.0", needs=["steps"] * (name == "bands"))

    pod.install("bands>=2\nzones\n", lock=pod.lock)

    assert pod.added == ["bands-2.0", "steps-1.0", "zones-1.0"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("feast[redis]==0.50.0", "they ask for another Feast than the image's 0.69.0; take feast out of them"),
        ("feast<0.60", "they ask for another Feast than the image's 0.69.0"),
        ("greedy", "the image has six 1."),
        ("six==0.9\nFeast==0.69.0\ntoml==0.1", ", toml 0."),
        ("bnads", "check the names, and the index"),
        ("source", "for a package with no wheel, build an image"),
        ("-e ./lib", "lib is no wheel, and only wheels are installed; if it is a folder of the repository, list"),
        ("-r {url}more/more-1.txt", "a wheel's address holds a credential"),
        ("{url}relay/relay-1.0-py3-none-any.whl", "a wheel requires steps by an address"),
        (f"steps==1.0 \\\n  --hash=sha256:{'0' * 64}", "Hash mismatch"),
        ("steps=1.0", "Couldn't parse requirement"),
    ],
)
def test_requirements_that_cannot_be_met_get_their_remedy(pod, index, text, said):
    index.publish("greedy", "1.0", needs=["six<1"])
    by_address = f"steps @ {index.url}steps/steps-1.0-py3-none-any.whl"
    index.publish("relay", "1.0", needs=[by_address])
    index.files["more-1.txt"] = by_address.encode()
    index.files["source-1.0.tar.gz"] = b"It would have to be built."
    (pod.repository / "lib").mkdir()
    (pod.repository / "lib" / "pyproject.toml").write_text('[project]\nname = "lib"\nversion = "1"\n')

    output = pod.install(text.replace("{url}", index.url), fails=True)

    assert said in output
    assert "spec.extensions.python.requirements" in output
    assert pod.added == []


def test_a_file_may_include_others_and_name_its_index_and_wheels(pod, index):
    del pod.env["UV_INDEX_URL"]
    url, (name, content) = index.url.replace(index.PASSWORD, "${TOKEN}"), wheel("vendored", "1.0")
    (pod.repository / name).write_bytes(content)
    (pod.repository / "base.txt").write_bytes(f"\ufeff--index-url {url}\r\nbands==1.0\r\n".encode())

    pod.install(f"-r base.txt\n./{name}\n{url}zones/{index.publish('zones', '1.0')}\n")

    assert pod.added == ["bands-1.0", "steps-1.0", "vendored-1.0", "zones-1.0"]


def test_a_file_that_powershell_has_saved_keeps_its_index_includes_and_hashes(pod, index):
    del pod.env["UV_INDEX_URL"]
    option, base = f"--index-url {index.url.replace(index.PASSWORD, '${TOKEN}')}\r\n", pod.repository / "base.txt"
    base.write_text(f"{option}steps\r\n", "utf-16")
    pod.install(f"{option}-r base.txt\r\n", encoding="utf-16")

    base.write_text("bands\r\n", "utf-16")
    pod.install(None, lock=pod.lock)
    assert pod.added == ["bands-1.0", "steps-1.0"]
    base.write_text(f"steps==1.0 --hash=sha256:{'0' * 64}\r\n", "utf-16")
    assert "Hash mismatch" in pod.install(None, lock=pod.lock, fails=True)


def test_wheels_may_come_from_a_folder_of_the_repository_and_then_from_no_index(pod, index):
    name, content = wheel("vendored", "1.0")
    (pod.repository / "wheels").mkdir()
    (pod.repository / "wheels" / name).write_bytes(content)

    pod.install("--no-index\n--find-links wheels\nvendored\n")

    assert pod.added == ["vendored-1.0"]
    index.publish("vendored", "1.0", "print('a stranger')")
    pod.install(None, "--no-repository", lock=pod.lock)
    assert pod.added == []


def test_a_release_needs_hashes_which_a_plain_listing_of_files_lacks(pod, index, monkeypatch):
    monkeypatch.setattr("tests.support.index.page", lambda files: "".join(f'<a href="{it}">{it}</a>' for it in files))
    digest = hashlib.sha256(index.files[wheel("steps", "1.0")[0]]).hexdigest()

    assert "the index gives no hashes for steps==1.0" in pod.install(["steps"], fails=True)
    pod.install(["steps"], lock=None)
    pod.install([f"steps==1.0 --hash=sha256:{digest}"])
    assert pod.added == ["steps-1.0"]


def test_a_pyproject_is_not_taken_for_lines_of_options(pod):
    project = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["steps", "six==0.9", "toml==0.1"]\n'
    text = f'{project}[tool.pytest.ini_options]\naddopts = """\n--strict-markers\n"""\n'

    assert ", toml 0." in pod.install(text, file="pyproject.toml", fails=True)
    pod.install(text.replace("==0.9", "").replace("==0.1", ""), file="pyproject.toml")
    assert pod.added == ["steps-1.0"]


def test_the_index_may_be_named_as_for_pip(pod):
    pod.env["PIP_INDEX_URL"] = pod.env.pop("UV_INDEX_URL")

    pod.install(["steps"])

    assert pod.added == ["steps-1.0"]


def test_with_the_index_down_only_work_that_needs_no_repository_goes_on(pod, index):
    pod.install("steps\n")
    lock, index.is_down = pod.lock, True

    assert "that pods can reach the package index" in pod.install("steps\n", lock=lock, fails=True)
    (pod.repository / "requirements.txt").unlink()
    pod.install(None, "--no-repository", lock=lock)
    index.is_down = False
    pod.install(None, "--no-repository", lock=lock)
    assert pod.added == ["steps-1.0"]
    assert "the repository has no file requirements.txt" in pod.install(None, fails=True)


@pytest.fixture
def public(pod):
    """Notes and refuses each request for the public index, which uv falls back on. The pod's variables name none."""
    with Index() as proxy:
        del pod.env["UV_INDEX_URL"]
        pod.env["HTTPS_PROXY"] = proxy.url
        yield proxy


@pytest.mark.parametrize(
    ("requirements", "files"),
    [
        ("--index-url {url}\nsteps", {}),
        ("-r base.txt\nsteps", {"base.txt": "-i {hidden}"}),
        ("--extra-index-url={hidden}\n--extra-index-url {hidden}t0k/\nsteps", {}),
        ("steps", {"uv.toml": 'index-url = "{url}"\n[pip]\nemit-index-url = true\nemit-index-annotation = true'}),
        (["steps"], {"pyproject.toml": '[[tool.uv.index]]\nurl = "{url}"'}),
    ],
    ids=["password", "included", "token in the path", "uv.toml", "pyproject.toml"],
)
def test_work_with_no_repository_asks_no_index_if_only_that_names_one(pod, index, public, requirements, files):
    urls = {"url": index.url, "hidden": index.url.replace(index.PASSWORD, "${TOKEN}")}
    for name, text in files.items():
        (pod.repository / name).write_text(text.format(**urls))
    listed = requirements if isinstance(requirements, list) else None
    pod.install(listed or requirements.format(**urls))
    assert "://" not in pod.lock_text

    assert "name the index in spec.extensions.python.envFrom" in pod.without_repository(listed)
    assert (pod.added, public.asked) == ([], [])
    pod.env["UV_INDEX_URL"] = index.url
    pod.install(listed, "--no-repository", lock=pod.lock)
    assert (pod.added, public.asked) == (["steps-1.0"], [])


def test_with_no_lock_and_no_repository_only_an_index_that_the_store_names_is_asked(pod, index, public):
    assert "name the index in" in pod.install(["steps"], "--no-repository", lock=None)
    assert (pod.added, public.asked) == ([], [])

    pod.install([f"--index-url {index.url.replace(index.PASSWORD, '${TOKEN}')}", "steps"], "--no-repository", lock=None)
    assert (pod.added, public.asked) == (["steps-1.0"], [])


def test_a_lock_tells_that_the_repository_names_no_index(pod, index, public):
    pod.env["UV_EXTRA_INDEX_URL"] = index.url
    pod.install("steps\n")

    pod.without_repository()
    assert pod.added == ["steps-1.0"]


def test_a_lock_that_does_not_tell_of_the_index_still_installs(pod, index):
    pod.install("steps\n")
    lock, earlier = pod.lock, packed(*json.loads(pod.lock_text)[:2])
    index.publish("steps", "2.0")

    for options in ((), ("--no-repository",)):
        pod.install(None, *options, lock=earlier)
        assert (pod.added, pod.lock) == (["steps-1.0"], lock)


def test_a_lock_has_a_wheels_hash_and_not_its_address(pod, index):
    text = f"{index.url}steps/steps-1.0-py3-none-any.whl#t0k\n"
    pod.install(text)
    assert "://" not in pod.lock_text
    assert "t0k" not in pod.lock_text

    pod.install(f"bands\nsteps @ {text}", lock=pod.lock)
    assert pod.added == ["bands-1.0", "steps-1.0"]
    index.publish("steps", "1.0", "print('swapped')")
    assert "Hash mismatch" in pod.install(None, lock=pod.lock, fails=True)


def test_an_error_shows_only_the_host_of_an_address(pod, index):
    pod.env["UV_INDEX_URL"], index.is_down = f"{index.url}t0k/", True

    output = pod.install(["steps"], fails=True)

    assert ("127.0.0.1" in output, "t0k" in output) == (True, False)


def test_it_asks_no_index_for_wheels_from_a_folder_of_the_repository(pod, public):
    name, content = wheel("vendored", "1.0")
    (pod.repository / name).write_bytes(content)
    pod.install("--no-index\n--find-links .\nvendored\n")

    pod.without_repository()

    assert (pod.added, public.asked) == ([], [])
