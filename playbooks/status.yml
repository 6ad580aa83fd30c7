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
        probe: "{{ featurestore_probe | default(omit) }}"
        strict: "{{ featurestore_strict | default(omit) }}"
        details: true
      register: __featurestore_found
      failed_when: "'stores' not in __featurestore_found"

    - name: Show how they are doing
      ansible.builtin.debug:
        msg: "{{ __featurestore_found.summary }}"

    - name: Publish them as artifacts
      ansible.builtin.set_stats:
        data:
          featurestore_report: "{{ __featurestore_found.stores | feastops.k8s.report }}"

    - name: Fail if a store has failed the probe, or with featurestore_strict if one needs attention
      ansible.builtin.fail:
        msg: "{{ __featurestore_found.msg }}"
      when: "'msg' in __featurestore_found"
