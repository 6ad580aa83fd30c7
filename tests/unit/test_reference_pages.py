"""The manual's index and its hand-written reference pages leave nothing out."""

import re

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILDREN
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import Reason, Status
from ansible_collections.feastops.k8s.plugins.module_utils._render.endpoints import container_port
from tests.support.paths import ROOT

DOCS = ROOT / "docs"


@pytest.mark.parametrize("index", [ROOT / "README.md", DOCS / "README.md"], ids=["readme", "index"])
def test_every_page_is_listed(index):
    linked = re.findall(r"([\w-]+\.md)\)", index.read_text())
    assert {page.name for page in DOCS.glob("*.md")} - {"README.md", *linked} == set()


def test_the_objects_page_has_every_kind():
    assert set(CHILDREN) - set(re.findall(r"\w+", (DOCS / "objects.md").read_text())) == set()


def test_the_objects_page_has_the_right_ports():
    rows = re.findall(r"^\| `feast-<name>-(\S+)` .* (\d+) \| (\d+) \|$", (DOCS / "objects.md").read_text(), re.M)
    assert len(rows) == 6
    for name, *ports in rows:
        assert list(map(int, ports)) == [container_port(name, tls=False), container_port(name, tls=True)]


def test_the_status_page_has_every_field_and_reason():
    names = {*(field.alias for field in Status.model_fields.values()), *Reason} - {"conditions"}
    assert names - set(re.findall(r"`(?:status\.)?(\w+)`", (DOCS / "status.md").read_text())) == set()
