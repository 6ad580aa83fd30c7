"""Files as people save them give the same result as a clean one, or a message that names the cause."""

import json

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._input import limits
from ansible_collections.feastops.k8s.plugins.module_utils._input.parser import read_text
from tests.support.manifests import secret, services, store
from tests.support.modules import call, pod_of, refusal, render

TEXT = "pässwörd 密码 🎉"
CLEAN = f"""\
apiVersion: feast.dev/v1
kind: FeatureStore
metadata:
  name: demo
spec:
  feastProject: features
  services:
    podAnnotations:
      note: {TEXT}
    onlineStore:
      server:
        logLevel: debug
    ui:
      logLevel: debug
"""
DATA = yaml.safe_load(CLEAN)
EXPORT = {
    **DATA,
    "metadata": {
        "name": "demo",
        "namespace": "default",
        "uid": "1234",
        "resourceVersion": "5",
        "generation": 2,
        "creationTimestamp": "2025-01-01T00:00:00Z",
        "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}}}}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    },
    "status": {"phase": "Ready", "applied": {"feastProject": "other"}},
}
ANCHORS = CLEAN.replace("server:\n", "server: &server\n").replace(
    "ui:\n      logLevel: debug", "ui:\n      <<: *server"
)
SAVED = {
    "UTF-8 with a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian, with no BOM": CLEAN.encode("utf-16-be"),
    "UTF-16, little-endian, with no BOM": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-32, with no BOM": CLEAN.encode("utf-32-le"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "JSON with tabs and escapes": json.dumps(DATA, indent="\t").encode(),
    "a JSON list": json.dumps([DATA]).encode(),
    "empty documents": f"---\n# nothing\n---\n{CLEAN}---\n\n---\n".encode(),
    "anchors and merge keys": ANCHORS.encode(),
    "an export": yaml.safe_dump(EXPORT).encode(),
    "an exported list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [EXPORT]}).encode(),
    "files with BOMs, joined": "\ufeff# one\n---\n".encode() + CLEAN.encode("utf-8-sig"),
}


def from_file(path, content, **options):
    path.write_bytes(content)
    return call("featurestore_render", src=path, **options)


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_means_the_same(form, tmp_path):
    result = from_file(tmp_path / "store.yaml", SAVED[form])
    assert result == call("featurestore_render", definition=DATA)
    deployment = next(item for item in result["resources"] if item["kind"] == "Deployment")
    assert deployment["spec"]["template"]["metadata"]["annotations"] == {"note": TEXT}


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 30)
)
BROKEN = {
    "a duplicate key": (
        CLEAN + "  feastProject: again\n",
        "store.yaml:15: a key appears twice in one mapping, here and on line 6",
    ),
    "a missing ---": (CLEAN + CLEAN, "add the missing ---"),
    "a duplicate key in JSON": ('{"kind": "a", "kind": "b"}', 'the key "kind" appears twice'),
    "a tab": (CLEAN.replace("  name", "\tname"), "store.yaml:4:1: not valid YAML"),
    "a Markdown fence": (f"```yaml\n{CLEAN}```\n", "remove the ``` lines"),
    "no-break spaces after keys": ("apiVersion:\xa0v1\nkind:\xa0Secret\n", "no-break spaces"),
    "a no-break space after one key": (CLEAN.replace("kind: ", "kind:\xa0"), "no-break spaces"),
    "Windows-1252": ("# café\n".encode("cp1252"), "store.yaml:1: is neither UTF-8 nor UTF-16"),
    "a control character": ("a: \x01", "holds a control character"),
    "half a surrogate pair": ('{"kind": "Secret", "a": "\\ud83c"}', "broken Unicode"),
    "a bare template": (CLEAN.replace("features", "{{ project }}"), "such as {{ name }}, put it in quotes"),
    "an alias that is a password": ("password: *canary-pw", "is a YAML alias"),
    "a tag that is a password": ("password: !canary-pw", "is a YAML tag"),
    "an anchor that is a password": ("password: &canary-pw\n", "is a YAML anchor"),
    "an open quote": ('password: "canary-pw\nkind: x', "not valid YAML"),
    "nothing": ("", "holds no FeatureStore"),
    "a spec alone": ("feastProject: features", "kind is missing"),
    "a misspelt kind": (CLEAN.replace("kind: FeatureStore", "kind: Featurestore"), "write FeatureStore"),
    "the same store twice": (f"{CLEAN}---\n{CLEAN}", "is also defined at"),
    "deep YAML": ("a: " + "[" * 100_000, "nested deeper than the limit of 64"),
    "deep block YAML": ("- " * 100_000, "nested deeper than the limit of 64"),
    "deep keys": ("? " * 100_000, "nested deeper than the limit of 64"),
    "an alias inside its own anchor": ("a: &canary [*canary]", "this one has no anchor"),
    "a merge of text": ("a: {<<: canary}", "<< merges mappings only"),
    "a password cut into keys": ("password: {canary-pw,canary-pw}", "a key appears twice"),
    "too many documents": ("---\n" * 2_000_000, "store.yaml: holds more than the limit of 50,000 documents"),
    "too many items": (json.dumps([{"kind": "x"}] * 50_001), "the input: holds more than the limit of 50,000"),
    "deep JSON": ("[" * 100_000, "nested deeper than the limit of 64"),
    "deep aliases": ("a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 600)), "nested deeper"),
    "an alias bomb": (BOMB, "aliases expand to more than the limit"),
    "too many values": (json.dumps({"kind": "x", "a": [0] * limits.MAX_VALUES}), "limit of 200,000 values"),
    "too many bytes": (b"#" * (limits.MAX_BYTES + 1), "larger than the limit of 32 MiB"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_file_gets_its_cause_and_no_quotation(fault, tmp_path):
    content, cause = BROKEN[fault]
    content = content if isinstance(content, bytes) else content.encode()
    message = from_file(tmp_path / "store.yaml", content, fails=True)["msg"]
    assert cause in message
    assert "canary" not in message


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        ("a: &x 1\nb: *x\nc: &x 2\nd: *x", [{"a": 1, "b": 1, "c": 2, "d": 2}]),
        ("a: &x [1]\n---\nb: *x", [{"a": [1]}, {"b": [1]}]),
        ("{b: 0, <<: [{a: 1, b: 1}, {a: 2, c: 2}], <<: {c: 3, d: 3}}", [{"b": 0, "a": 1, "c": 2, "d": 3}]),
        ("on: yes\n8080: 0644\n&k 1.10: =\nv: *k", [{"on": True, "8080": 420, "1.10": "=", "v": "1.10"}]),
        ("a: !!set {b: !!str 1}\nc: ! 2\nd: !unsafe 3", [{"a": {"b": "1"}, "c": "2", "d": "3"}]),
    ],
)
def test_anchors_merges_keys_and_tags_keep_their_meaning(text, documents):
    assert [data for _place, data in read_text(text, "text")] == documents


def test_the_limit_on_depth_is_exact_also_through_aliases():
    def nested(levels, inner):
        return "[" * levels + inner + "]" * levels

    def direct(levels):
        return f"a: {nested(levels - 1, '1')}"

    def aliased(levels):
        return f"a: &a {nested(20, '1')}\nb: &b {nested(20, '*a')}\nc: {nested(levels - 41, '*b')}"

    for text in (direct, aliased):
        assert list(read_text(text(64), "text"))
        with pytest.raises(InputError, match="nested deeper"):
            list(read_text(text(65), "text"))


def test_a_folder_gives_its_manifests_in_order_and_nothing_else(tmp_path):
    (tmp_path / "b.json").write_text(json.dumps(store(name="b")))
    (tmp_path / "a.YML").write_text(yaml.safe_dump(store(name="a")))
    (tmp_path / "README.md").write_text("# not: [a manifest")
    (tmp_path / ".a.yaml").write_text("an editor's: [copy")
    resources = call("featurestore_render", src=tmp_path)["resources"]
    assert [item["metadata"]["name"] for item in resources if item["kind"] == "Deployment"] == ["feast-a", "feast-b"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no store was given"),
        ({"src": "/no/such.yaml"}, "there is no /no/such.yaml"),
        ({"src": "~no-such-user/a.yaml"}, "correct the path"),
        ({"definition": [DATA, {**secret(), "string_data": {"a": "canary"}}]}, "did you mean stringData?"),
        ({"definition": [DATA, {**secret(), "stringData": []}]}, "stringData: is a list; write a mapping"),
        ({"definition": store(namespace=2024)}, "metadata.namespace: must be text; put it in quotes"),
        ({"src": CLEAN}, "give a manifest's text as definition"),
        ({"definition": CLEAN, "name": "demo"}, "cannot be combined with src or definition"),
        ({"definition": CLEAN, "overrides": "replicas=2"}, "overrides: must be one mapping"),
        ({"definition": EXPORT, "namespace": "ml"}, "metadata.namespace is default, but the run is for ml"),
        ({"definition": [DATA, secret(port=5432)]}, 'Secret "stores": stringData.port: is a number, and must be text'),
        ({"definition": [DATA, {**secret(), "data": {"a": "canary-pw!"}}]}, "data.a: is not base64"),
    ],
)
def test_options_that_make_no_sense_say_so(options, cause):
    assert cause in call("featurestore_render", fails=True, **options)["msg"]


def test_numbers_and_booleans_may_come_as_text():
    def spec(port, flag, mode, most):
        volumes = [{"name": "certs", "secret": {"secretName": "certs", "defaultMode": mode}}]
        workers = {"workerConfigs": {"workers": most}, "metrics": flag}
        return store(services(volumes=volumes, onlineStore={"server": workers}, securityContext={"runAsUser": port}))

    assert render(spec("1234", "false", "0644", "2")) == render(spec(1234, False, 0o644, 2))


def test_a_file_mode_is_octal_and_a_date_is_text():
    text = "services: {volumes: [{name: a, secret: {secretName: 2024-01-01, defaultMode: 0644}}]}\nfeastProject: p"
    volume = pod_of(render(name="demo", spec=text)["Deployment/feast-demo"])["volumes"][1]
    assert volume["secret"] == {"secretName": "2024-01-01", "defaultMode": 420}


def test_overrides_merge_into_every_store_and_null_removes():
    stores = store(services(ui={}), name="a"), store(name="b")
    objects = render(*stores, overrides="services: {ui: null, nodeSelector: {pool: ml}}")
    assert "Service/feast-a-ui" not in objects
    assert [pod_of(objects[f"Deployment/feast-{name}"])["nodeSelector"] for name in "ab"] == [{"pool": "ml"}] * 2


def test_other_kinds_are_skipped_with_a_warning_that_names_them():
    other = {"apiVersion": "example.com/v1", "kind": "FeatureGate", "metadata": {"name": "new"}}
    (warning,) = call("featurestore_render", definition=[DATA, other])["warnings"]
    assert warning.startswith('definition[1]: FeatureGate "new" was skipped')


def test_files_may_each_bring_the_same_secret_but_not_two_of_one_name():
    assert render(secret(), store(), secret())
    assert 'Secret "stores" is also defined at definition[0]' in refusal(secret(), store(), secret(other="x"))
