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

    CONNECTION = r"""
options:
  kubeconfig:
    description:
      - A kubeconfig, as a path, a list of paths as in E(KUBECONFIG), text or data.
      - If unset, E(KUBECONFIG) is used, then C(~/.kube/config), then the pod's service account.
      - In a pod, V(/dev/null) chooses its service account.
    type: raw
  context:
    description: The kubeconfig's context to use, in place of its current one.
    type: str
  host:
    description: The API server's URL. Together with a credential, no kubeconfig is read.
    type: str
  api_key:
    description: A bearer token.
    type: str
  username:
    description: A user for basic authentication.
    type: str
  password:
    description: The password of O(username).
    type: str
  validate_certs:
    description: Whether to check the server's certificate. If unset, it is checked unless the kubeconfig says not to.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: The file with the CA certificates to trust.
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: The file with a client certificate.
    type: path
    aliases: [cert_file]
  client_key:
    description: The file with the key of O(client_cert).
    type: path
    aliases: [key_file]
  proxy:
    description: An HTTP proxy's URL. If unset, the kubeconfig's C(proxy-url) is used, then E(HTTPS_PROXY).
    type: str
  no_proxy:
    description: Hosts, domains and address ranges to reach without the proxy, separated by commas.
    type: str
  proxy_headers:
    description: Headers for the proxy.
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password), sent as C(Proxy-Authorization).
        type: str
      basic_auth:
        description: C(user:password), sent as C(Authorization).
        type: str
      user_agent:
        description: The user agent to send.
        type: str
  persist_config:
    description: Whether to write a token that an auth provider refreshes back to the kubeconfig.
    type: bool
  impersonate_user:
    description: The user to act as.
    type: str
  impersonate_groups:
    description: The groups to act as.
    type: list
    elements: str
  request_timeout:
    description: Seconds that one request may take.
    type: float
    default: 30
notes:
  - The connection options are those of the collection kubernetes.core. Each but O(request_timeout) falls back to the
    environment variable C(K8S_AUTH_<NAME>), under its name or its alias, as AWX's bearer-token credential sets them.
  - O(context) and O(kubeconfig) are refused if E(K8S_AUTH_HOST) gives the server. So is O(context) with O(host) and a
    credential.
"""

    INPUT = r"""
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
