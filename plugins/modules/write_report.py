#!/usr/bin/python
# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: write_report
short_description: Write what a run or a preview does as Markdown
version_added: 2.0.0
author: The feastops.k8s maintainers (@feastops)
description:
  - The file fits a pull request's comment, and holds no secret value. The role does this for C(featurestore_report).
attributes:
  action:
    description: Is an action plugin, and runs on the controller.
    support: full
  check_mode:
    description: Writes the file all the same. That never counts as a change.
    support: full
options:
  dest:
    description:
      - The file on the controller, relative to the working directory. It is replaced.
      - In a play with several hosts, each host's name goes before the suffix, as in C(plan.staging.md).
    type: path
    required: true
  result:
    description: The result of M(feastops.k8s.featurestore). Without it, the file says that the run has not ended.
    type: dict
  error:
    description: Why a later task has failed, such as a probe.
    type: str
"""

EXAMPLES = r"""
- name: Preview the stores
  feastops.k8s.featurestore:
    src: stores/
  check_mode: true
  register: preview

- name: Write that down for a reviewer
  feastops.k8s.write_report:
    dest: plan.md
    result: "{{ preview }}"
"""

RETURN = r"""
dest:
  description: The path of the file.
  returned: success
  type: str
"""
