#!/usr/bin/python
# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: featurestore_job
short_description: Run a Feast command for a deployed feature store
version_added: 1.0.0
author: The feastops.k8s maintainers (@feastops)
description:
  - Runs C(feast apply), C(plan), C(materialize) or any other Feast command, waits for it, and fails if it fails.
  - If every store that the command touches is a database or in object storage, it runs as a Job, with the servers'
    image, configuration, credentials and scheduling. Otherwise it runs in the serving pod, which has the files.
  - For a store that is released by default, V(apply) runs a release of the newest commit.
  - Materializing shows its progress. If its Job loses its pod, another Job resumes the work.
  - In check mode V(apply) becomes V(plan). Commands that only read run as usual, and any other is not run.
extends_documentation_fragment:
  - feastops.k8s._common
  - feastops.k8s._common.connection
options:
  name:
    description: The store, of either mode. This is required.
    type: str
  namespace:
    description: Its namespace; the context's by default.
    type: str
  command:
    description: What to run. For anything else, use O(arguments) alone.
    type: str
    choices: [apply, plan, materialize, materialize-incremental]
  arguments:
    description:
      - Further arguments for O(command), or without it all that follows C(feast). No shell reads them.
      - They show in the Job and in messages, so they must hold nothing secret.
    type: list
    elements: str
  start:
    description: Where V(materialize) begins, which needs it. An ISO 8601 time, in UTC unless it has an offset.
    type: str
  end:
    description: Where V(materialize) or V(materialize-incremental) ends; the time of the run by default.
    type: str
  views:
    description: The views that V(materialize) or V(materialize-incremental) loads; all by default.
    type: list
    elements: str
    version_added: 2.0.0
  git_ref:
    description:
      - A branch, tag, commit or ref such as V(refs/pull/7/head), in place of the store's own. It needs a Job.
      - The Python files of that ref run with the store's credentials, also for V(plan).
    type: str
  resources:
    description: The C(requests) and C(limits) of the Job's containers; the same as the server's by default.
    type: dict
  deadline:
    description: Seconds after which the command is stopped, and the task fails.
    type: int
    default: 3600
  keep_failed:
    description: Seconds that a failed Job is kept, or V(0) to delete it at once. One that succeeds is always deleted.
    type: int
    default: 3600
  allow_scaffold:
    description:
      - Let V(apply) write Feast's demo scaffold to a durable registry that the store's pods do not apply it to.
        The project must still be empty, or hold nothing but the demo.
    type: bool
    default: false
  allow_deletion:
    description:
      - What V(apply) may delete, beside the names in the store's annotation C(feast.dev/allow-deletion).
      - If it would delete another view or the project's last permission, the task fails and nothing changes.
    type: list
    elements: str
    default: []
notes:
  - V(apply) reports a change if the registry differed from the repository. Commands that only read never report one,
    and all others always do. Feast's plans leave out data sources, so a change to an unused one is not reported. They
    also list every materialized view as updated, which is not counted.
  - A command that writes waits for any other, within O(deadline). Materializing on a SQL registry does not.
  - A failed login to Google Cloud fails the task, although Feast only prints it.
  - A Job that fails is not tried again. One that cannot start is stopped, so that it cannot run later, and one that
    has no node waits until O(deadline).
  - It needs C(get) on ConfigMaps or FeatureStores, Deployments, Secrets, claims and C(pods/log), and C(list) on pods,
    ReplicaSets and events. It needs C(get), C(create), C(patch) and C(delete) on Jobs, and on Leases for a command that
    writes. In the serving pod it needs C(get) and C(create) on C(pods/exec). A namespace admin has all of these.
seealso:
  - module: feastops.k8s.featurestore
"""

EXAMPLES = r"""
- name: Plan a pull request against the live registry
  feastops.k8s.featurestore_job:
    name: demo
    namespace: ml
    command: plan
    git_ref: refs/pull/7/head
  register: planned

- name: Materialize one view for January
  feastops.k8s.featurestore_job:
    name: demo
    namespace: ml
    command: materialize
    views: [driver_hourly_stats]
    start: "2025-01-01"
    end: "2025-02-01"
    resources:
      limits:
        memory: 8Gi

- name: List the feature views
  feastops.k8s.featurestore_job:
    name: demo
    namespace: ml
    arguments: [feature-views, list]
"""

RETURN = r"""
rc:
  description: The exit status of Feast, or of fetching the repository if that failed.
  returned: when a command came to its end
  type: int
output:
  description: Standard output and error together, with the values of the store's Secrets masked.
  returned: when a command was started
  type: str
views:
  description:
    - For each view, its C(name), its C(outcome) (V(loaded), V(failed) or V(skipped)), the C(rows) and C(seconds) that
      it took, the C(start) and C(end) of its window, and any C(error).
  returned: when materializing came to its end, unless the store is held with pods that run Feast's own command
  type: list
  elements: dict
notes:
  description: What else materializing has to say, such as that the offline store cannot be read in bounded memory.
  returned: with RV(views)
  type: list
  elements: str
registry_differs:
  description: Whether Feast found the repository to differ from the registry.
  returned: when V(plan) or V(apply) succeeds
  type: bool
ran_in:
  description: V(job), or V(pod) for the serving pod.
  returned: unless the request is refused
  type: str
job:
  description: The name of the Job.
  returned: when one was created
  type: str
pod:
  description: The name of the pod that ran the command.
  returned: when there was one
  type: str
msg:
  description: What ran and where, or why it failed. Materializing adds a line for each view.
  returned: always
  type: str
server:
  description: The API server that was used.
  returned: unless the request is refused
  type: str
"""

from ..module_utils._ansible.modules import FEATURESTORE_JOB


def main() -> None:
    FEATURESTORE_JOB.main()


if __name__ == "__main__":
    main()
