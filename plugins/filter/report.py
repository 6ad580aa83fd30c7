# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: report
short_description: Reduce stores to their phase, endpoints and changes
version_added: 1.0.0
author: The feastops.k8s maintainers (@feastops)
description:
  - Gives what is worth publishing of a run, as AWX's artifacts are. Nothing in it comes from a Secret.
  - Names and endpoints come from the manifests, such as a remote registry's hostname, which is as its author wrote it.
options:
  _input:
    description: The C(stores) of M(feastops.k8s.featurestore) or M(feastops.k8s.featurestore_info).
    type: list
    elements: dict
    required: true
  probed:
    description: Stores that M(feastops.k8s.featurestore_info) has probed. Each one's verdict is added to its entry.
    type: list
    elements: dict
    default: []
    version_added: 1.1.0
positional: probed
"""

EXAMPLES = r"""
- name: Publish the outcome
  ansible.builtin.set_stats:
    data:
      featurestore_report: "{{ featurestore_result | feastops.k8s.report }}"
"""

RETURN = r"""
_value:
  description: For each store, its C(name), C(namespace), C(phase), C(endpoints) and C(changes), and any C(probe).
  type: list
  elements: dict
"""

from collections.abc import Callable, Sequence

from ..module_utils._data import Object


def report(stores: list[Object], probed: Sequence[Object] = ()) -> list[Object]:
    """Reduce each store to what is worth publishing."""
    verdicts = {_key(it): {"probe": dict(it["probe"])} for it in (*stores, *probed) if "probe" in it}
    return [
        {
            "name": store["name"],
            "namespace": store["namespace"],
            "phase": "Failed" if _has_failed(store) else store["status"].get("phase", "Absent"),
            "endpoints": dict(store["status"].get("serviceHostnames", {})),
            "changes": [f"{it['action']} {it['kind']} {it['name']}" for it in store.get("changes", ())],
            **verdicts.get(_key(store), {}),
        }
        for store in stores
    ]


def _has_failed(store: Object) -> bool:
    return "error" in store and not store.get("in_progress")


def _key(store: Object) -> tuple[str, str]:
    return store["namespace"], store["name"]


class FilterModule:
    def filters(self) -> dict[str, Callable[[list[Object]], list[Object]]]:
        return {"report": report}
