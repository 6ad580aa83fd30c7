---
- name: Report on Feast feature stores
  hosts: "{{ featurestore_hosts | default('localhost', true) }}"
  gather_facts: false
  tasks:
    - name: Read the stores
      feastops.k8s.featurestore_info:
        from_variables: connection
        name: "{{ featurestore_name | default(omit) }}"
        namespace: "{{ featurestore_namespace | default(omit) }}"
      register: __featurestore_found

    - name: Show their phases and endpoints
      ansible.builtin.debug:
        msg: "{{ __featurestore_found.stores | feastops.k8s.report }}"

    - name: Publish them as artifacts
      ansible.builtin.set_stats:
        data:
          featurestore_report: "{{ __featurestore_found.stores | feastops.k8s.report }}"
