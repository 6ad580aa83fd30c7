---
- name: Install or remove the FeatureStore operator
  hosts: "{{ featurestore_hosts | default('localhost', true) }}"
  gather_facts: false
  tasks:
    - name: Bring the CRD, the rights and the Deployment in line
      feastops.k8s.featurestore_operator:
        from_variables: connection
        state: "{{ featurestore_operator_state | default(omit) }}"
        name: "{{ featurestore_operator_name | default(omit) }}"
        namespace: "{{ featurestore_operator_namespace | default(omit) }}"
        image: "{{ featurestore_operator_image | default(omit) }}"
        workers: "{{ featurestore_operator_workers | default(omit) }}"
        watch_namespaces: "{{ featurestore_operator_watch_namespaces | default(omit) }}"
        label_selectors: "{{ featurestore_operator_label_selectors | default(omit) }}"
        env: "{{ featurestore_operator_env | default(omit) }}"
        resources: "{{ featurestore_operator_resources | default(omit) }}"
        pod: "{{ featurestore_operator_pod | default(omit) }}"
        replace_crd: "{{ featurestore_operator_replace_crd | default(omit) }}"
        wait: "{{ featurestore_operator_wait | default(omit) }}"
        wait_timeout: "{{ featurestore_operator_wait_timeout | default(omit) }}"
      register: featurestore_operator_result

    - name: Show the server, and what changed
      ansible.builtin.debug:
        msg:
          server: "{{ featurestore_operator_result.server }}"
          changes: "{{ featurestore_operator_result.changes }}"
