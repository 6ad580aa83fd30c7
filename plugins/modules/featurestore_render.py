#!/usr/bin/python
# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: featurestore_render
short_description: Validate Feast feature stores and return their manifests
version_added: 1.0.0
author: The feastops.k8s maintainers (@feastops)
description:
  - Returns the objects that M(feastops.k8s.featurestore) would apply, without their owner references.
    It uses no cluster.
  - The Secrets, ConfigMaps and stores that a spec refers to must be in the input.
extends_documentation_fragment:
  - feastops.k8s._common
  - feastops.k8s._common.input
options:
  openshift:
    description: Render for OpenShift, with its Route and its service CA.
    type: bool
    default: false
  service_monitors:
    description: Render for a cluster that has the ServiceMonitor and PrometheusRule APIs.
    type: bool
    default: false
  default_storage_class:
    description: Render for a cluster that has a default storage class, where data in the pod gets a claim.
    type: bool
    default: false
  mask_secrets:
    description:
      - Replace the values of Secrets with a text that the API server refuses.
      - With V(false) the result holds passwords, so set C(no_log) on the task.
    type: bool
    default: true
seealso:
  - module: feastops.k8s.featurestore
"""

EXAMPLES = r"""
- name: Check a folder of manifests, as a pull request's test
  feastops.k8s.featurestore_render:
    src: stores/
  register: rendered

- name: Show the kinds of its objects
  ansible.builtin.debug:
    msg: "{{ rendered.resources | map(attribute='kind') | unique }}"
"""

RETURN = r"""
resources:
  description: Each store's objects, in the order of applying. The input's other documents are not among them.
  returned: success
  type: list
  elements: dict
notes:
  description: What was left out of the folder of O(repository), and by which rule.
  returned: if anything was
  type: list
  elements: str
"""

from ..module_utils._ansible.modules import FEATURESTORE_RENDER


def main() -> None:
    FEATURESTORE_RENDER.main()


if __name__ == "__main__":
    main()
