#!/usr/bin/python
# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: featurestore_info
short_description: Describe Feast feature stores
version_added: 1.0.0
author: The feastops.k8s maintainers (@feastops)
description:
  - Finds stores, whether a playbook or an operator runs them, and returns their state as of now.
  - It never waits. If no store matches, the list is empty.
extends_documentation_fragment:
  - feastops.k8s._common
  - feastops.k8s._common.connection
options:
  name:
    description: One store, in O(namespace) or else in the context's namespace.
    type: str
  namespace:
    description: Where to look. With neither this nor O(name), every namespace is searched.
    type: str
  label_selectors:
    description: Selectors on the labels of the stores' manifests, such as V(team=fraud). All must match.
    type: list
    elements: str
  names:
    description:
      - Exactly these stores, each as V(namespace/name), or as V(name) in O(namespace). All must exist.
      - It takes the place of O(name) and O(label_selectors).
    type: list
    elements: str
    version_added: 1.1.0
  probe:
    description:
      - Make real requests to the servers in each ready pod, and fail with the cause if a store does not serve, or if
        no store matches. Each request may take O(request_timeout).
      - The online server is asked the checks of C(extensions.release), or else for a made-up key of each view.
      - It needs the right to exec into the pods and to read their Secrets. It runs in check mode too.
    type: bool
    default: false
    version_added: 1.1.0
  details:
    description:
      - If up to 20 stores match, also return their RV(stores[].views). Those are read in a pod, as O(probe) does.
      - If exactly one matches, return its RV(stores[].events) too.
    type: bool
    default: false
    version_added: 1.1.0
  strict:
    description:
      - Fail if a store needs attention, as RV(summary) tells, or if no store matches.
      - It reads the RV(stores[].views) of every store in a pod, as O(probe) does. A Ready store needs attention if they
        cannot be read. If that is for RV(stores[].views_unsupported), there is only a warning.
    type: bool
    default: false
    version_added: 2.0.0
  client_ca_path:
    description: The CA file that RV(stores[].client_config) names for servers with TLS, in place of a pod's path.
    type: str
  dest:
    description:
      - A folder into which the C(feature_store.yaml) for the clients of one store is written, on the task's host.
      - A file of that name is replaced only if this module has written it.
    type: path
    version_added: 2.0.0
  external:
    description: Give the file in O(dest) the store's addresses outside the cluster.
    type: bool
    default: false
    version_added: 2.0.0
  query:
    description: A JMESPath expression on RV(stores). Its value is returned as RV(result).
    type: str
seealso:
  - module: feastops.k8s.featurestore
"""

EXAMPLES = r"""
- name: Write the configuration for a store's clients
  feastops.k8s.featurestore_info:
    name: demo
    namespace: ml
    client_ca_path: /etc/ssl/feast-ca.crt
    dest: notebooks/

- name: Fail unless every store of a namespace really serves features
  feastops.k8s.featurestore_info:
    namespace: ml
    probe: true

- name: Name the stores that are not ready
  feastops.k8s.featurestore_info:
    query: "[?status.phase != 'Ready'].name"
"""

RETURN = r"""
server:
  description: The API server that was used.
  returned: success
  type: str
stores:
  description: The stores that match, by namespace and name.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The store's name.
      type: str
    namespace:
      description: The store's namespace.
      type: str
    mode:
      description: V(direct) if a playbook runs it, and V(operator) if it is a custom resource.
      type: str
    paused:
      description: Whether the annotation C(feast.dev/paused) stops writes to it.
      type: bool
    status:
      description: What the last run wrote, with readiness and replicas as they are now.
      type: dict
    endpoints:
      description: The C(host:port) of each server, inside the cluster.
      type: dict
      sample: {onlineStore: "feast-demo-online.ml.svc.cluster.local:80"}
    external_addresses:
      description: The URL of each server that is exposed outside the cluster.
      type: dict
      sample: {onlineStore: "https://features.example.com"}
    external_client_config:
      description: As RV(stores[].client_config), with the external addresses. Null if there are none.
      type: str
    jobs:
      description:
        - Its CronJobs, each with C(name), C(schedule), C(suspended), C(running), C(last_start) and C(last_success).
        - If the last run that has ended has failed, C(last_failure) says when, also while the next one runs.
          C(failure) then tells of a lack of memory, failed views or replaced runs, or else how its log ends.
      type: list
      elements: dict
    children:
      description: Its objects, each with C(kind), C(namespace) and C(name).
      type: list
      elements: dict
    unused_claims:
      description: The claims that it created and no longer mounts.
      type: list
      elements: str
    client_config:
      description:
        - The text of a C(feature_store.yaml) for its clients. It holds nothing secret.
        - Feast's SDK needs a registry, so the store must serve one over gRPC or use a remote one.
      type: str
    probe:
      description:
        - The probe's C(result), which is V(Serving), V(Failing) or V(Unverified), and a C(message).
        - V(Unverified) means that the servers answer, but that there was no feature to ask for. It gives a warning.
      type: dict
      returned: with O(probe), also when the task fails for it
    views:
      description:
        - The registry's feature views, each with C(name), C(online), C(materialized_to), C(age) and C(ttl) in
          seconds, and C(stale), which says that the age is above the TTL.
        - O(strict) returns them too.
      type: list
      elements: dict
      returned: with O(probe) or O(details), if a pod could read the registry
    views_error:
      description: Why the views are not known.
      type: str
      returned: in place of RV(stores[].views)
    views_unsupported:
      description: Whether that is because only Feast can read such a registry.
      type: bool
      returned: with RV(stores[].views_error), if a pod has answered
      version_added: 2.0.0
    events:
      description: Its last ten events, each with C(time), C(type), C(reason), C(object), C(message) and C(count).
      type: list
      elements: dict
      returned: with O(details), for a single store
    events_error:
      description: Why the events are not known.
      type: str
      returned: in place of RV(stores[].events)
    error:
      description:
        - Why the store's objects could not be read. It then has its stored status, and no children or configuration.
        - With O(name), the task fails instead.
      type: str
      returned: when its objects could not be read
dest:
  description: The path of the file for clients.
  returned: when O(dest) is set
  type: str
summary:
  description: Lines for people to read, with a table of the stores. Their layout may change in any release.
  returned: success
  type: list
  elements: str
result:
  description: The value of O(query).
  returned: when O(query) is set
  type: raw
"""

from ..module_utils._ansible.modules import FEATURESTORE_INFO


def main() -> None:
    FEATURESTORE_INFO.main()


if __name__ == "__main__":
    main()
