---
- name: Materialize a Feast feature store
  hosts: "{{ featurestore_hosts | default('localhost', true) }}"
  gather_facts: false
  tasks:
    - name: Materialize, and publish the outcome even if that fails
      block:
        - name: Materialize from the given start, or else what is new or late
          feastops.k8s.featurestore_job:
            from_variables: connection
            name: "{{ featurestore_name | default(omit) }}"
            namespace: "{{ featurestore_namespace | default(omit) }}"
            command: "{{ 'materialize' if featurestore_start | default('') else 'materialize-incremental' }}"
            start: "{{ featurestore_start | default(omit) }}"
            end: "{{ featurestore_end | default(omit) }}"
            views: "{{ featurestore_views | default(omit, true) }}"
            resources: "{{ featurestore_resources | default(omit, true) }}"
            deadline: "{{ featurestore_deadline | default(omit) }}"
          register: __featurestore_job

        - name: Say what was run and where, and what became of each view
          ansible.builtin.debug:
            msg: "{{ __featurestore_job.msg.splitlines() }}"
      always:
        - name: Publish the first line of the outcome as an artifact
          ansible.builtin.set_stats:
            data:
              featurestore_materialized: "{{ __featurestore_job.msg.splitlines() | first }}"
