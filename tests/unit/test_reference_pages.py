"""The README's list of pages and the hand-written reference leave nothing out."""

import re

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILDREN
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import Reason, Status
from ansible_collections.feastops.k8s.plugins.module_utils._render.endpoints import container_port
from tests.support.paths import ROOT

DOCS = ROOT / "docs"
REFERENCE = (DOCS / "reference.md").read_text()


def test_every_page_is_listed():
    linked = re.findall(r"([\w-]+\.md)\)", (ROOT / "README.md").read_text())
    assert {page.name for page in DOCS.glob("*.md")} - set(linked) == set()


def test_the_reference_has_every_kind():
    assert set(CHILDREN) - set(re.findall(r"\w+", REFERENCE)) == set()


def test_the_reference_has_the_right_ports():
    rows = re.findall(r"^\| `feast-<name>-(\S+)` .* (\d+) \| (\d+) \|$", REFERENCE, re.M)
    assert len(rows) == 6
    for name, *ports in rows:
        assert list(map(int, ports)) == [container_port(name, tls=False), container_port(name, tls=True)]


def test_the_reference_has_every_field_and_reason():
    names = {*(field.alias for field in Status.model_fields.values()), *Reason} - {"conditions"}
    assert names - set(re.findall(r"`(?:status\.)?(\w+)`", REFERENCE)) == set()
