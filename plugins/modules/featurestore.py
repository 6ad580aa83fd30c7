#!/usr/bin/python
# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: featurestore
short_description: Deploy or remove Feast feature stores
version_added: 1.0.0
author: The feastops.k8s maintainers (@feastops)
description:
  - Turns C(FeatureStore) manifests, as written for Feast's Go operator, into running Feast servers. It needs no CRD
    and no controller.
  - Objects are written by server-side apply, and only if they differ. What a store no longer wants is removed, but for
    its claims.
  - Stores are independent. If one fails, the others go on, and the task fails at its end.
extends_documentation_fragment:
  - feastops.k8s._common
  - feastops.k8s._common.connection
  - feastops.k8s._common.input
attributes:
  diff_mode:
    description: Shows each object before and after, with secret values masked.
    support: full
options:
  from_cluster:
    description:
      - Reconcile custom resources in place of manifests. That is the one called O(name), else those of O(namespace),
        else all.
    type: bool
    default: false
  custom_resources:
    description: With O(from_cluster), only these custom resources, each as V(name) or as V(namespace/name).
    type: list
    elements: str
    version_added: 1.1.0
  label_selectors:
    description: With O(from_cluster), only the custom resources that match all of these, such as V(team=ml).
    type: list
    elements: str
  state:
    description: Whether the stores should exist. For V(absent), O(name) is enough.
    type: str
    choices: [present, absent]
    default: present
  wait:
    description:
      - Wait until every Deployment has rolled out. The wait ends early on what will not heal by itself.
      - It does not apply in check mode, or to O(state=absent).
      - If it is left out, the run still takes each release to its end, and waits for no other rollout.
      - With V(false), a run takes only those steps of a release that need no waiting, and the next run goes on.
    type: bool
  max_releases:
    description:
      - How many releases may be under way at once. The others wait for their turn.
      - It falls back to E(FEAST_MAX_RELEASES), which the operator reads too, and then to 8.
    type: int
  wait_timeout:
    description: Seconds to wait, for all stores together. Each wave and each step of a release may take as long again.
    type: int
    default: 600
  delete_data:
    description: With O(state=absent), also delete the claims that the stores created.
    type: bool
    default: false
  upgrade:
    description:
      - Give running stores the pod templates of this version of the collection, which restarts their pods.
      - Without it, upgrading the collection restarts no pod. A store is then held until its own input causes a
        rollout, or its annotation C(feast.dev/upgrade) gets a new value.
      - If a new version would change a store's pods, and the spec is edited before that version has run once, the
        store is refused unless this is set.
    type: bool
    default: false
    version_added: 1.1.0
  fleet:
    description:
      - A name that marks the input's stores as one set. Give each input its own, within one cluster.
      - The result names the fleet's stores that the input no longer has. With O(namespace), only that namespace is
        searched for them. If a store takes its namespace from the context, other contexts' copies are left out.
      - A store that another fleet holds is refused. In a run without this option, a store stays in its fleet.
      - It cannot be combined with O(from_cluster).
    type: str
    version_added: 1.1.0
  prune:
    description:
      - Remove the stores of O(fleet) that the input no longer has. Their claims and databases always stay.
      - Nothing is pruned if a part of the input was skipped that may have been a store, if any store is not Ready, or
        if more stores would go than stay. A paused store stays, and so does one whose registry a remaining store uses.
      - This is the stage V(fleet), which V(status) also runs if it was left out. The stage V(prune) only removes
        objects of the input's stores.
    type: bool
    default: false
    version_added: 1.1.0
  probe:
    description:
      - Let O(prune) remove stores only if all of the input's pass the probe of M(feastops.k8s.featurestore_info).
      - It has no other effect. To probe the stores of every run, use that module, or the role.
    type: bool
    default: false
    version_added: 1.1.0
  waves:
    description:
      - How many of the changed stores go first, and then next, such as V([1, "25%"]) or the text V(1,25%). The rest go
        last. A percentage is of the changed stores, rounded down, and at least one store.
      - Each wave must be Ready within O(wait_timeout) before the next starts, or the rest are left as they are.
        O(wait) only decides whether the last wave is waited for.
      - Stores go in the input's order, but none before the one that its C(feastRef) names.
      - A store that an earlier run's wave has left not Ready must be Ready, or change again, before any other moves.
    type: raw
    version_added: 1.1.0
  stages:
    description:
      - The stages to run; all by default. They always run in the order of the choices.
      - A stage that has changes to make is refused while an earlier one, other than V(discovery), still has some.
        A store whose changes are not all made is C(Pending).
      - With O(waves), the stage V(waves) waits for one wave and starts the next, which the later stages then write.
        The stage V(status) takes any waves that are left through them.
      - A call without V(plan) needs O(plan), and the same input and connection as the call that made it.
    type: list
    elements: str
    choices: [plan, waves, access, claims, configuration, release, deployments, scaling, cronjob, monitoring, discovery,
      prune, fleet, status]
  plan:
    description: RV(plan) from the previous call, to go on with.
    type: str
seealso:
  - module: feastops.k8s.featurestore_info
  - module: feastops.k8s.featurestore_render
"""

EXAMPLES = r"""
- name: Deploy a manifest, and wait until it serves
  feastops.k8s.featurestore:
    src: store.yaml
    wait: true

- name: Deploy the same file with more replicas
  feastops.k8s.featurestore:
    src: store.yaml
    context: production
    overrides:
      replicas: 3

- name: Deploy a folder as a fleet, one store first, and remove the stores whose files have gone
  feastops.k8s.featurestore:
    src: stores/
    fleet: production
    prune: true
    waves: [1, "25%"]
    wait: true

- name: Deploy a store from variables
  feastops.k8s.featurestore:
    name: demo
    namespace: ml
    spec:
      feastProject: demo
      services:
        ui: {}

- name: Remove a store, and keep its data
  feastops.k8s.featurestore:
    name: demo
    namespace: ml
    state: absent
"""

RETURN = r"""
server:
  description: The API server that was used.
  returned: when a stage had work
  type: str
stores:
  description: One entry for each store of the input, and then for each that O(prune) has set out to remove.
  returned: by the stage V(status), also when a store has failed
  type: list
  elements: dict
  contains:
    name:
      description: The store's name.
      type: str
    namespace:
      description: The store's namespace.
      type: str
    status:
      description: As in the custom resource, with C(phase), C(conditions) and C(serviceHostnames). Empty once removed.
      type: dict
    changes:
      description: What was done to its objects, in order. The action is C(created), C(configured) or C(deleted).
      type: list
      elements: dict
      sample: [{kind: Service, name: feast-demo-online, namespace: ml, action: created}]
    definitions:
      description: A line for each definition that its release has created, updated or deleted, or would.
      type: list
      elements: str
      returned: when the stage V(release) has looked at the store
      sample: ["update feature view driver_hourly_stats: features.trips added"]
      version_added: 1.1.0
    warnings:
      description: What is legal in its spec, and hurts.
      type: list
      elements: str
    notes:
      description: What was skipped or left alone and why, which pods restart, and what waits for O(upgrade).
      type: list
      elements: str
    unused_claims:
      description: The claims that it created and that nothing mounts any more. They are kept.
      type: list
      elements: str
    review:
      description: What else a reviewer is shown, such as Feast's settings that change. Its form may change.
      type: dict
      version_added: 2.0.0
    error:
      description: Why it failed.
      type: str
      returned: when it failed
    retry:
      description: False if only a change to the spec, or to an object that it names, can mend the failure.
      type: bool
      returned: when it failed
    in_progress:
      description: True if the only error is that O(wait_timeout) has passed while its release goes on.
      type: bool
      returned: in that case
changes:
  description: What was done to objects that no one store owns, such as the input's Secrets.
  returned: by the stage V(status)
  type: list
  elements: dict
rollout:
  description: How far the waves came, or in check mode would come. Each store is given as V(namespace/name).
  returned: by the stage V(status), with O(waves)
  type: dict
  version_added: 1.1.0
  contains:
    waves:
      description: The stores of each wave, in order. Unchanged stores are in none.
      type: list
      elements: list
      sample: [[ml/fraud], [ml/ranking, ml/search]]
    moved:
      description: The stores that have their changes, and are Ready if their wave was waited for.
      type: list
      elements: str
    failed:
      description: The stores of a wave that failed, or were not Ready in time.
      type: list
      elements: str
    not_started:
      description: The stores that were left as they are, as an earlier wave was not Ready.
      type: list
      elements: str
fleet:
  description: What has become of the fleet's stores that the input no longer has.
  returned: by the stage V(status), with O(fleet) and O(state=present)
  type: dict
  version_added: 1.1.0
  contains:
    name:
      description: The fleet's name.
      type: str
    pruned:
      description: The stores that were removed, or in check mode would be, as V(namespace/name).
      type: list
      elements: str
    kept:
      description: The others, each with C(store) and C(reason).
      type: list
      elements: dict
review:
  description: As RV(stores[].review), for the run as a whole.
  returned: by the stage V(status)
  type: dict
  version_added: 2.0.0
summary:
  description: Each store's phase, changes and endpoints, as lines to show.
  returned: by the stage V(status)
  type: list
  elements: str
plan:
  description: The state of the run, for O(plan). It is opaque, holds no secret value, and is for this run alone.
  returned: by every stage but V(status)
  type: str
wave_count:
  description: How many waves there are at most. The role repeats the stages from V(waves) to V(prune) so many times.
  returned: by the stage V(plan), unless V(status) runs too
  type: int
  version_added: 2.0.0
pending:
  description: The stages that have changes to make.
  returned: by every stage but V(status)
  type: list
  elements: str
"""

from ..module_utils._ansible.modules import FEATURESTORE


def main() -> None:
    FEATURESTORE.main()


if __name__ == "__main__":
    main()
