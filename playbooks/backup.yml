---
- name: Back up the registry of a Feast feature store
  hosts: "{{ featurestore_hosts | default('localhost', true) }}"
  gather_facts: false
  tasks:
    - name: Back up, and publish the outcome even if that fails
      block:
        - name: Take a backup, or list the store's own
          feastops.k8s.featurestore_backup:
            from_variables: connection
            name: "{{ featurestore_name | default(omit) }}"
            namespace: "{{ featurestore_namespace | default(omit) }}"
            action: "{{ 'list' if featurestore_list | default(false, true) | bool else 'take' }}"
            dest: "{{ featurestore_dest | default(omit) }}"
            deadline: "{{ featurestore_deadline | default(omit) }}"
          register: __featurestore_backup

        - name: Say where the backup is
          ansible.builtin.debug:
            msg: "{{ [__featurestore_backup.msg] + __featurestore_listed + __featurestore_backup.notes | default([]) }}"
          vars:
            __featurestore_listed: "{{ __featurestore_backup.backups | default([]) | map(attribute='name') | list }}"
      always:
        - name: Publish the first line of the outcome as an artifact
          ansible.builtin.set_stats:
            data:
              featurestore_backed_up: "{{ __featurestore_backup.msg.splitlines() | first }}"
