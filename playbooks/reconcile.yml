---
# One run of the operator, for one custom resource. The runtime passes the whole resource as variables, and their
# text would be templated. So only its name and namespace are used here, and the module reads it from the server.
- name: Reconcile a FeatureStore  # noqa: fqcn[keyword]
  hosts: localhost
  gather_facts: false
  collections:
    - feastops.k8s
  environment:
    # The runtime points both at its proxy, where one read caches every object of that kind in the cluster.
    # In a pod they end up empty, which means its service account.
    KUBECONFIG: "{{ lookup('ansible.builtin.env', 'FEAST_OPERATOR_KUBECONFIG') }}"
    K8S_AUTH_KUBECONFIG: ""
  tasks:
    - name: Reconcile, or say when to try again
      block:
        - name: Run the stages
          ansible.builtin.import_role:
            name: feastops.k8s.featurestore
            rolespec_validate: false  # The module checks every option.
          vars:
            featurestore_from_cluster: true
            featurestore_name: "{{ ansible_operator_meta.name }}"
            featurestore_namespace: "{{ ansible_operator_meta.namespace }}"
            # The runtime goes on resyncing a store whose labels have moved it to another installation.
            featurestore_label_selectors: "{{ lookup('ansible.builtin.env', 'WATCH_LABEL_SELECTOR') }}"
            featurestore_wait: false
      rescue:
        # The runtime's own retries start 5 ms apart. It knows this task by its short name alone, and ends the run
        # here, leaving the finalizer in place.
        - name: Try again soon, unless only a change can mend the failure  # noqa: fqcn[action]
          requeue_after:
            period: "{{ retry if featurestore_result[0].retry | default(true) else resync }}"
          vars:
            retry: "{{ lookup('ansible.builtin.env', 'FEAST_OPERATOR_RETRY') or '5s' }}"
            resync: "{{ lookup('ansible.builtin.env', 'FEAST_OPERATOR_RESYNC') or '30m' }}"
