---
# Booleans and numbers are raw here because a survey sends empty text for a question that was skipped, which
# Ansible's types refuse. The module checks them.
argument_specs:
  main:
    short_description: Deploy or remove Feast feature stores, stage by stage
    description:
      - Runs the stages of M(feastops.k8s.featurestore) as a task each. Every variable but O(featurestore_report) is that
        module's option of the same name, and empty text means that it is not set. For a variable that is not set and has no
        default, the caller's C(module_defaults) apply.
      - The stores, with their status and changes, are left in the fact C(featurestore_result), also if one has failed.
        The facts C(featurestore_rollout) and C(featurestore_pruning) hold the module's results C(rollout) and C(fleet).
    options:
      featurestore_src:
        description: A YAML or JSON file on the controller, a folder, a kustomize folder, a pattern, or a list of these.
        type: raw
      featurestore_definition:
        description: One manifest or a list of them, as data or as text.
        type: raw
      featurestore_name:
        description: The name of one store, in place of a manifest.
        type: str
      featurestore_spec:
        description: The spec of that store, as data or as text.
        type: raw
      featurestore_overrides:
        description: A merge patch on each store's spec, as data or as text.
        type: raw
      featurestore_repository:
        description: A folder on the controller with the feature definitions, in place of C(feastProjectDir).
        type: raw
      featurestore_from_cluster:
        description: Reconcile custom resources; the one named, else those of the namespace, else all.
        type: raw
        default: false
      featurestore_custom_resources:
        description: With O(featurestore_from_cluster), only these custom resources, as V(name) or V(namespace/name).
        type: raw
      featurestore_label_selectors:
        description: With O(featurestore_from_cluster), only the custom resources that match all of these.
        type: raw
      featurestore_namespace:
        description: For manifests that name none; else the context's, else V(default).
        type: str
      featurestore_state:
        description: V(present), or V(absent), for which a name is enough.
        type: str
        default: present
      featurestore_wait:
        description: Whether to wait until the stores are ready.
        type: raw
        default: true
      featurestore_wait_timeout:
        description: Seconds to wait, for all stores together.
        type: raw
        default: 600
      featurestore_delete_data:
        description: With V(absent), also delete the claims that the stores created.
        type: raw
        default: false
      featurestore_upgrade:
        description: Move running stores to this release's newest pod templates, which restarts their pods.
        type: raw
      featurestore_max_releases:
        description: How many releases may be under way at once; 8 by default.
        type: raw
      featurestore_fleet:
        description: A name that marks the input's stores as one set.
        type: str
      featurestore_prune:
        description: Remove the fleet's stores that the input no longer has. Their claims stay.
        type: raw
        default: false
      featurestore_waves:
        description: How many changed stores go first, and then next, such as V([1, "25%"]) or V(1,25%). The rest go last.
        type: raw
      featurestore_probe:
        description:
          - At the end, make real requests to the stores' servers, and fail if one does not serve. No fleet is pruned then.
          - This is the option of M(feastops.k8s.featurestore_info). Check mode and a removal leave it out.
        type: raw
        default: false
      featurestore_report:
        description:
          - A file on the controller, such as V(plan.md), that gets what the run does as Markdown for a pull request.
          - It is written in check mode too, and if the run fails. M(feastops.k8s.write_report) has the details.
        type: raw
        default: ""
      featurestore_feature_server_image:
        description: The default image of Feast containers; else E(RELATED_IMAGE_FEATURE_SERVER).
        type: str
      featurestore_cron_job_image:
        description: The default image of the CronJob; else E(RELATED_IMAGE_CRON_JOB).
        type: str
      featurestore_oidc_issuer_url:
        description: The OIDC provider of stores that name none; else E(OIDC_ISSUER_URL).
        type: str
      featurestore_discovery_namespace:
        description: Where stores announce themselves; V(feast-operator-system) if unset.
        type: str
      featurestore_kubeconfig:
        description: A kubeconfig, as a path, text or data.
        type: raw
      featurestore_context:
        description: The kubeconfig's context to use.
        type: str
      featurestore_host:
        description: The API server's URL.
        type: str
      featurestore_api_key:
        description: A bearer token.
        type: str
        no_log: true
      featurestore_username:
        description: A user for basic authentication.
        type: str
      featurestore_password:
        description: That user's password.
        type: str
        no_log: true
      featurestore_validate_certs:
        description: Whether to check the server's certificate.
        type: raw
      featurestore_ca_cert:
        description: The file with the CA certificates to trust.
        type: str
      featurestore_client_cert:
        description: The file with a client certificate.
        type: str
      featurestore_client_key:
        description: The file with that certificate's key.
        type: str
      featurestore_proxy:
        description: An HTTP proxy's URL.
        type: str
      featurestore_no_proxy:
        description: Hosts to reach without the proxy, separated by commas.
        type: str
      featurestore_proxy_headers:
        description: Headers for the proxy.
        type: raw
      featurestore_persist_config:
        description: Whether to write a refreshed token back to the kubeconfig.
        type: raw
      featurestore_impersonate_user:
        description: The user to act as.
        type: str
      featurestore_impersonate_groups:
        description: The groups to act as.
        type: raw
      featurestore_request_timeout:
        description: Seconds that one request may take.
        type: raw
