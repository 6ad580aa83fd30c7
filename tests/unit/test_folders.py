"""What `src` reaches in the folders that people really have, and what a run says of the rest."""

import os

import pytest
import yaml

from lab import programs
from tests.support.manifests import REDIS, secret, services, store
from tests.support.modules import call, leaks, refusal, render, warnings

STORE = yaml.safe_dump(store())
KUSTOMIZATION = """\
namespace: sales
nameSuffix: -live
resources: [store.yaml]
patches: [{path: project.yaml, target: {kind: FeatureStore}}]
"""
PATCH = "- {op: replace, path: /spec/feastProject, value: live}\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A function that writes files into the working directory."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.fixture
def kubectl(monkeypatch):
    monkeypatch.setenv("PATH", str(programs.kubernetes()))


def stores(src, **options):
    found = (item["metadata"] for item in render(src=src, **options).values() if item["kind"] == "Deployment")
    return [f"{it['namespace']}/{it['name'].removeprefix('feast-')}" for it in found]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("feature_store.yaml", "project: a\nprovider: local\n", "it is Feast's own configuration"),
        ("values-live.yaml", "feastProject: a\nworkload: {kind: Deployment}\n", "it belongs to a Helm chart"),
        ("live-values.yaml", "spec: {feastProject: a}\nkind: null\n", "it belongs to a Helm chart"),
        ("values.yaml", "feastProject: a\nfeastProject: b\n", "it cannot be read as YAML"),
        ("rows.json", '[{"kind": "cat"}, {"legs": 4}]', "it is no Kubernetes object"),
        ("Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n", "it belongs to a Helm chart"),
        ("site.yml", "- hosts: all\n  vars: {store: {kind: FeatureStore}}\n", "it is no Kubernetes object"),
        ("package.json", '{"name": "a"}', "it is no Kubernetes object"),
        ("stack.yaml", "Bucket: !Ref Name\n", "it cannot be read as YAML"),
    ],
)
def test_a_stray_file_is_skipped_and_named(folder, name, text, reason):
    folder({"in/store.yaml": STORE, f"in/{name}": text})
    for src in ("in", "in/*"):
        (warning,) = warnings(src=src)
        assert warning.startswith(f"in/{name}: was skipped: {reason}")
        assert stores(src) == ["default/demo"]
    assert "kind: FeatureStore" not in refusal(src=f"in/{name}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STORE.replace("kind: FeatureStore\n", ""), "add apiVersion: feast.dev/v1 and kind: FeatureStore"),
        (STORE.replace("kind:", "Kind:"), "kind is missing"),
        (STORE.replace("spec:", "---\nspec:"), "kind is missing"),
        (STORE.replace("  name", "\tname"), "not valid YAML"),
        (f"```\n{STORE}```\n", "remove the ``` lines"),
        ("{{- if .Values.on }}\n" + STORE, "it is a Helm template"),
        ("feastProject: a\n", "and spec: above these keys"),
        ("apiVersion: v1\nmetadata: {name: a}\nstringData: {a: b}\n", "kind is missing; add it if this is a Kub"),
    ],
)
def test_a_broken_manifest_stops_its_folder(folder, text, message):
    folder({"in/good.yaml": yaml.safe_dump(store(name="good")), "in/other.yaml": text})
    assert message in refusal(src="in")


def test_sub_folders_are_named_and_a_pattern_reaches_them(folder):
    folder({f"in/{path}.yaml": yaml.safe_dump(store(name=path[-1])) for path in ("a", "x/b", "x/y/c", ".git/d")})
    assert stores("in") == ["default/a"]
    assert warnings(src="in") == [
        "in: its sub-folders were skipped (x/); to deploy them, name one in src, or use a pattern such as in/*"
    ]
    assert stores("in/*") == ["default/a", "default/b"]
    for pattern in ("in/**/*.yaml", "in/**"):
        assert (sorted(stores(pattern)), warnings(src=pattern)) == (["default/a", "default/b", "default/c"], [])
    assert "its sub-folders (in/) are not read" in refusal(src=".")
    assert "in/*.json matches no folder and no" in refusal(src="in/*.json")


def test_a_name_that_looks_like_a_pattern_is_taken_as_it_is(folder):
    folder({"[a].yaml": STORE, "a.yaml": yaml.safe_dump(store(name="other"))})
    assert stores("[a].yaml") == ["default/demo"]


@pytest.mark.usefixtures("kubectl")
def test_a_kustomize_folder_is_built_with_its_overlays_and_generators(folder):
    generator = "secretGenerator: [{name: stores, literals: ['redis=connection_string: canary-1']}]\n"
    overlay = f"resources: [../base]\nnamespace: test\n{generator}generatorOptions: {{disableNameSuffixHash: true}}\n"
    folder({"base/kustomization.yaml": KUSTOMIZATION, "base/project.yaml": PATCH, "test/Kustomization": overlay})
    folder({"base/store.yaml": STORE})
    assert (stores("base"), warnings(src="base")) == (["sales/demo-live"], [])
    assert "project: live" in render(src="base")["ConfigMap/feast-demo-live-client"]["data"]["feature_store.yaml"]
    assert stores("base/store.yaml") == ["default/demo"]

    folder({"base/store.yaml": yaml.safe_dump(store(services(onlineStore=REDIS)))})
    assert stores("t*") == ["test/demo-live"]
    assert "in a kustomize folder; name that folder" in refusal(src="base/*.yaml")
    folder({"test/more/store.yaml": STORE})
    assert "matches test/more, in a kustomize folder" in refusal(src="test/**")
    assert "name its folder as src to have that built" in refusal(src="base/kustomization.yaml")


@pytest.mark.usefixtures("kubectl")
@pytest.mark.parametrize(
    ("kustomization", "message"),
    [
        ("resources: [gone.yaml]\n", "gone.yaml"),
        ("secretGenerator: [{name: a, literals: [canary-1]}]\n", "`kubectl kustomize in` failed; run it yourself"),
        ("patches: [{patch: 'value: canary-1\n\n  - a: ['}]\n", "run it yourself"),
        ("resources: [vaulted.yaml]\n", "has vaulted values"),
    ],
)
def test_a_build_that_fails_says_why_and_shows_no_secret(folder, kustomization, message):
    vaulted = yaml.safe_dump(secret(a="b")).replace("a: b", "a: !vault |\n    $ANSIBLE_VAULT;1.1;AES256\n    00")
    folder({"in/kustomization.yaml": kustomization, "in/vaulted.yaml": vaulted})
    assert message in (found := refusal(src="in"))
    assert not leaks(found)


def test_with_nothing_to_build_it_a_kustomize_folder_is_refused(folder, monkeypatch):
    folder({"in/kustomization.yaml": KUSTOMIZATION, "in/store.yaml": STORE})
    monkeypatch.setenv("PATH", "")
    assert "has neither kustomize nor kubectl to build it; install one" in refusal(src="in")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"src": "https://me:canary-1@example.com/a.yaml"}, "takes a path, and no URL"),
        ({"src": "-"}, "nothing can be piped in; save the manifests to a file"),
        ({"src": "/dev/stdin"}, "nothing can be piped in; save the manifests to a file"),
        ({"src": "my"}, "if -e has cut it at a space, quote it twice"),
        ({"src": "my stores", "overrides": '{"replicas":'}, "overrides: ends midway, as when -e key=value has cut"),
        ({"src": "my stores", "overrides": "replicas:"}, "overrides: ends midway"),
        ({"src": "my stores", "overrides": '{"a":1,"b"'}, "overrides: ends midway"),
        ({"name": "a", "spec": "{feastProject:"}, "-e \"featurestore_spec='{...}'\""),
    ],
)
def test_what_cannot_be_read_gets_the_remedy_of_its_kind(folder, options, message):
    folder({"my stores/store.yaml": STORE})
    assert message in (found := refusal(**options))
    assert not leaks(found)


def test_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, STORE.encode())
    os.close(writing)
    with os.fdopen(reading):
        assert stores(f"/dev/fd/{reading}") == ["default/demo"]
        assert "is empty. Its command has failed, or it holds Secrets" in refusal(src=f"/dev/fd/{reading}")


@pytest.mark.parametrize(
    ("kind", "name", "spec"),
    [
        ("ExternalSecret", "sync", {"target": {"name": "stores"}, "secretStoreRef": {"name": "other"}}),
        ("ExternalSecret", "stores", {"secretStoreRef": {"name": "other"}}),
        ("ExternalSecret", "stores", {"target": {"template": {"templateFrom": [{"configMap": {"name": "a"}}]}}}),
        ("SealedSecret", "stores", {"encryptedData": {"redis": "AgB"}}),
        ("VaultStaticSecret", "sync", {"destination": {"name": "stores"}}),
        ("SecretProviderClass", "sync", {"secretObjects": [{"secretName": "stores"}]}),
    ],
)
def test_a_missing_secret_is_tied_to_the_document_that_makes_it(kind, name, spec):
    maker = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    wanting = store(services(onlineStore=REDIS))
    assert f'it comes from {kind} "{name}" (definition[1]), which is skipped; apply that' in refusal(wanting, maker)
    maker["metadata"]["namespace"] = "elsewhere"
    assert (
        "create it, or add it to the input"
        in call("featurestore_render", definition=[wanting, maker], fails=True)["msg"]
    )
