# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  sealed:
    description: Not for playbooks. The action plugin sends all other options to a remote host in this one, unlogged.
    type: str
  from_variables:
    description:
      - For the collection's own role and playbooks. The action plugin takes all options, or those of the connection,
        from the variables C(featurestore_<option>) that are set. They win over C(module_defaults).
    type: str
    choices: [all, connection]
attributes:
  action:
    description: Has an action plugin, so part of it runs on the controller.
    support: full
    details: With the local connection, all of it runs in the controller's process.
  check_mode:
    description: Can predict its changes without making them.
    support: full
requirements:
  - python >= 3.11
  - jmespath >= 1.0
  - kubernetes >= 33.1
  - pydantic >= 2.7, < 3
  - PyYAML >= 6.0
  - urllib3 >= 2.2
  - websocket-client >= 1.8
"""
