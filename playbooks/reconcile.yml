---
# One run of the operator. The watcher names its stores in FEAST_OPERATOR_STORES, and the module reads them from the
# server. An SDK that is started without operator/run passes one whole resource as variables instead. Their text
# would be templated, so only its name and namespace are used.
- name: Reconcile FeatureStores  # noqa: fqcn[keyword]
  hosts: localhost
  gather_facts: false
  collections:
    - feastops.k8s
  environment:
    # On its own, the SDK points both at its proxy, where one read caches every object of that kind in the cluster.
    # In a pod, operator/run gives /dev/null, which means its service account.
    KUBECONFIG: "{{ lookup('ansible.builtin.env', 'FEAST_OPERATOR_KUBECONFIG') }}"
    K8S_AUTH_KUBECONFIG: ""
  vars:
    batch: "{{ lookup('ansible.builtin.env', 'FEAST_OPERATOR_STORES') }}"
  tasks:
    - name: Reconcile, or say when to try again
      block:
        - name: Run the stages
          ansible.builtin.import_role:
            name: feastops.k8s.featurestore
            rolespec_validate: false  # The module checks every option.
          vars:
            featurestore_from_cluster: true
            featurestore_custom_resources: >-
              {{ batch.split(',') if batch else [ansible_operator_meta.namespace ~ '/' ~ ansible_operator_meta.name] }}
            # The SDK goes on resyncing a store whose labels have moved it to another installation.
            featurestore_label_selectors: "{{ lookup('ansible.builtin.env', 'WATCH_LABEL_SELECTOR') }}"
            featurestore_wait: false
      rescue:
        # The watcher retries each store by itself. An SDK on its own would retry 5 ms later. It knows this task
        # by its short name alone, and ends the run here, leaving the finalizer in place.
        - name: Try again soon, unless only a change can mend the failure  # noqa: fqcn[action]
          requeue_after:
            period: "{{ '5s' if featurestore_result[0].retry | default(true) else '30m' }}"
          when: not batch
