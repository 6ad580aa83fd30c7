---
- name: Deploy Feast feature stores
  hosts: "{{ featurestore_hosts | default('localhost', true) }}"
  gather_facts: false
  tasks:
    - name: Run the role, and publish its outcome even if a store fails
      block:
        - name: Deploy or remove the stores
          ansible.builtin.import_role:
            name: feastops.k8s.featurestore
            rolespec_validate: false  # The module checks every option.
      always:
        - name: Publish phase, endpoints and changes as artifacts
          ansible.builtin.set_stats:
            data:
              featurestore_report: >-
                {{ featurestore_result | default([]) | feastops.k8s.report(featurestore_probed | default([])) }}
              featurestore_rollout: "{{ featurestore_rollout | default({}) }}"
