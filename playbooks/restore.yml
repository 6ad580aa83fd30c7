---
- name: Restore the registry of a Feast feature store
  hosts: "{{ featurestore_hosts | default('localhost', true) }}"
  gather_facts: false
  tasks:
    - name: Restore, and publish the outcome even if that fails
      block:
        - name: Check the backup, save what it replaces, and restore it
          feastops.k8s.featurestore_backup:
            from_variables: connection
            name: "{{ featurestore_name | default(omit) }}"
            namespace: "{{ featurestore_namespace | default(omit) }}"
            action: restore
            backup: "{{ featurestore_backup_planned | default(featurestore_backup, true) | default(omit) }}"
            src: "{{ omit if featurestore_backup | default('') else featurestore_src | default(omit) }}"
            start: "{{ featurestore_start | default(omit) }}"
            allow_rebuild: "{{ featurestore_allow_rebuild | default(omit, true) }}"
            deadline: "{{ featurestore_deadline | default(omit) }}"
          register: __featurestore_restore

        - name: Say what changes
          ansible.builtin.debug:
            msg: "{{ [__featurestore_restore.msg] + __featurestore_restore.definitions + __featurestore_restore.notes }}"

        # In a workflow, a newer backup must not take the place of the one that was approved.
        - name: Publish which backup the preview was of
          ansible.builtin.set_stats:
            data:
              featurestore_backup_planned: "{{ __featurestore_restore.backup | default('') }}"
          when: ansible_check_mode
      always:
        - name: Publish the first line of the outcome as an artifact
          ansible.builtin.set_stats:
            data:
              featurestore_restored: "{{ __featurestore_restore.msg.splitlines() | first }}"
