#!/usr/bin/python
# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: featurestore_backup
short_description: Back up or restore the registry of a deployed feature store
version_added: 1.1.0
author: The feastops.k8s maintainers (@feastops)
description:
  - A backup holds one project's whole registry, with its history and materialization marks. It has no online data.
  - A restore is all or nothing, touches no other project, and first saves what it replaces. It can write a backup of
    a file registry into a SQL one, and the reverse.
  - The work runs in a Job with the servers' image and credentials, and the backup travels through C(exec). Its content
    reaches no result and no log.
  - In check mode V(take) does nothing, and V(restore) lists what it would change. V(restore) and V(list) still create
    and remove their Job.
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
  action:
    description:
      - V(take) writes a backup to O(dest), or else to the store's C(extensions.backup).
      - V(list) returns the backups in the store's C(extensions.backup).
      - V(restore) replaces the project's part of the registry with O(backup) or O(src).
    type: str
    choices: [take, list, restore]
    default: take
  dest:
    description:
      - A file on the controller, which is written with mode 600. It may replace a backup, and no other file.
      - A folder, or a path that ends in C(/), gets a file with the store's name and the time.
      - A relative path starts at the working directory.
    type: str
  src:
    description:
      - A backup's file on the controller, of at most 256 MiB.
      - A relative path is looked for beside the playbook, and then in the working directory.
    type: str
  backup:
    description: The name of one of the store's own backups, or V(latest). It wins over O(src).
    type: str
  start:
    description:
      - After a restore, create the online tables and materialize every view from this time on.
      - An ISO 8601 time, in UTC unless it has an offset.
    type: str
  allow_rebuild:
    description:
      - The views whose online rows O(start) may replace, pushed ones too.
      - The store's C(release.allowRebuild) counts as well.
      - A restore needs this if the backup gives a view another source, key, function or column type.
    type: list
    elements: str
    default: []
    version_added: 2.0.0
  deadline:
    description: Seconds after which the work is stopped, and the task fails. Waiting for a release counts too.
    type: int
    default: 3600
seealso:
  - module: feastops.k8s.featurestore
  - module: feastops.k8s.featurestore_job
"""

EXAMPLES = r"""
- name: Back up to a file on the controller
  feastops.k8s.featurestore_backup:
    name: demo
    namespace: ml
    dest: backups/demo.json

- name: List the store's own backups
  feastops.k8s.featurestore_backup:
    name: demo
    namespace: ml
    action: list
  register: listed

- name: Restore the newest of them, and fill the online store again
  feastops.k8s.featurestore_backup:
    name: demo
    namespace: ml
    action: restore
    backup: latest
    start: "2025-01-01"
"""

RETURN = r"""
backup:
  description: The name of the backup that was taken, or of the store's own that was restored.
  returned: after V(take), and after V(restore) with O(backup)
  type: str
dest:
  description: The file that was written.
  returned: after V(take) with O(dest)
  type: str
backups:
  description: The store's backups, the newest first.
  returned: after V(list)
  type: list
  elements: dict
  contains:
    name:
      description: What O(backup) takes.
      type: str
    kind:
      description: V(backup); or V(before-release) or V(before-restore) for a copy, which is never V(latest).
      type: str
    created:
      description: When it was taken, in UTC.
      type: str
    size:
      description: Its size in bytes.
      type: int
definitions:
  description: A line for each object that the restore creates, updates or deletes. It names fields, and gives no value.
  returned: when V(restore) has compared the backup with the registry
  type: list
  elements: str
saved:
  description: The backup's name, or the file, under which the restore has saved what it replaced.
  returned: when V(restore) has replaced something
  type: str
notes:
  description: What a backup leaves out, or what else there is to know of a restore.
  returned: when V(take) has made a backup, or V(restore) has compared one with the registry
  type: list
  elements: str
msg:
  description: What was done, or why it failed.
  returned: always
  type: str
server:
  description: The API server that was used.
  returned: unless the request is refused
  type: str
"""

from ..module_utils._ansible.modules import FEATURESTORE_BACKUP


def main() -> None:
    FEATURESTORE_BACKUP.main()


if __name__ == "__main__":
    main()
