# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  src:
    description:
      - A YAML or JSON file on the controller, a folder, a pattern such as V(stores/*.yaml), or a list of these.
      - A kustomize folder is built with C(kustomize) or C(kubectl). In any other folder, sub-folders and files that are
        no Kubernetes objects are skipped with a warning.
      - A relative path is looked for beside the role and the playbook, and then in the working directory.
      - The file may be vaulted, or hold vaulted values in its Secrets. It is never templated.
      - Namespaces, Secrets, ConfigMaps and claims in it go with the stores. Any other kind is skipped with a warning.
    type: raw
  definition:
    description: One manifest or a list of them, as data or as text.
    type: raw
  name:
    description: The name of one store, in place of a manifest.
    type: str
  spec:
    description: The spec of the store O(name), as data or as text.
    type: raw
  overrides:
    description:
      - A JSON merge patch on each store's spec, as data or as text, so that environments can share one file.
      - Mappings merge, lists are replaced, and V(null) removes a key.
    type: raw
  repository:
    description:
      - A folder on the controller with the feature definitions, which each store gets in place of its
        C(feastProjectDir). It is packed into a ConfigMap, so put no password in it.
      - What git ignores stays behind, as do dot files, C(feature_store.yaml) and configurations with a password. The
        run's notes name them. What C(.feastignore) names is sent if there is room, and Feast does not import it.
      - The folders of a store's C(extensions.python.paths), and its file of requirements, are sent too.
      - The limit is 1,000,000 bytes once packed. It cannot go with custom resources.
    type: str
    version_added: 1.1.0
  namespace:
    description:
      - The namespace for manifests that name none. If unset, it is the context's, or else V(default).
      - A store that names another is refused.
    type: str
  feature_server_image:
    description:
      - The image of Feast containers whose spec names none.
      - If unset, E(RELATED_IMAGE_FEATURE_SERVER) is used, then V(quay.io/feastdev/feature-server:0.69.0).
    type: str
  cron_job_image:
    description:
      - The image of the CronJob's kubectl containers, if the spec names none.
      - If unset, E(RELATED_IMAGE_CRON_JOB) is used, then V(quay.io/openshift/origin-cli:4.17).
    type: str
  oidc_issuer_url:
    description: The OIDC provider of stores that name none. If unset, E(OIDC_ISSUER_URL) is used.
    type: str
  discovery_namespace:
    description:
      - The namespace of the shared ConfigMaps in which stores announce themselves. If it is missing, they don't.
      - If unset, E(FEAST_DISCOVERY_NAMESPACE) is used, then V(feast-operator-system).
    type: str
"""
