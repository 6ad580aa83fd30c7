#!/usr/bin/python
# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: featurestore_operator
short_description: Install or remove the FeatureStore operator
version_added: 1.0.0
author: The feastops.k8s maintainers (@feastops)
description:
  - Installs the FeatureStore CRD, and the operator's account, rights and Deployment.
  - It refuses to install beside a running Go operator of Feast.
  - Removal leaves the CRD, the namespace and every store, and takes the operator's finalizer off the stores that no
    other installation looks after.
extends_documentation_fragment:
  - feastops.k8s._common
  - feastops.k8s._common.connection
attributes:
  diff_mode:
    description: Shows no diff; RV(changes) names the objects.
    support: none
options:
  state:
    description: Whether the operator should be installed.
    type: str
    choices: [present, absent]
    default: present
  name:
    description: The name of this installation, and of its Deployment.
    type: str
    default: feast-ansible-operator
  namespace:
    description: Where the operator runs and keeps the discovery entries. It is created if it is missing.
    type: str
    default: feast-operator-system
  image:
    description: The image built from the collection's Dockerfile. Required for O(state=present).
    type: str
  workers:
    description: How many runs, each of many stores, may go on at once. The default memory limit grows with it.
    type: int
    default: 2
  watch_namespaces:
    description: Look after the stores of these namespaces, and hold rights on Secrets and workloads only there.
    type: list
    elements: str
  label_selectors:
    description: Look after only the stores that match all of these, such as V(shard=a).
    type: list
    elements: str
  env:
    description: Environment variables by name, such as E(RELATED_IMAGE_FEATURE_SERVER), laid over the defaults.
    type: dict
  resources:
    description: A merge patch on the container's requests and limits.
    type: dict
  pod:
    description: A merge patch on the pod's spec, as for C(nodeSelector), C(tolerations) or C(imagePullSecrets).
    type: dict
  replace_crd:
    description: Replace a FeatureStore CRD that is not this collection's. Stores are kept.
    type: bool
    default: false
  wait:
    description: Wait until the operator's pod is ready. Removal always waits until it has gone.
    type: bool
    default: true
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 300
seealso:
  - module: feastops.k8s.featurestore
"""

EXAMPLES = r"""
- name: Install the operator for two namespaces, with a mirror of Feast's image
  feastops.k8s.featurestore_operator:
    image: registry.example.com/feast-ansible-operator:2.0.0
    watch_namespaces: [fraud, ranking]
    env:
      RELATED_IMAGE_FEATURE_SERVER: registry.example.com/feature-server:0.69.0

- name: Remove it, and leave the stores running
  feastops.k8s.featurestore_operator:
    state: absent
"""

RETURN = r"""
server:
  description: The API server's address.
  returned: always
  type: str
changes:
  description: Each object that was changed, with C(kind), C(namespace), C(name) and C(action).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._ansible.modules import FEATURESTORE_OPERATOR


def main() -> None:
    FEATURESTORE_OPERATOR.main()


if __name__ == "__main__":
    main()
