# Copyright: The feastops.k8s maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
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
"""
