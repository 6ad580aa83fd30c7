---
- name: Verify the quickstart store
  hosts: localhost
  gather_facts: false
  vars_files:
    - vars/main.yml
  module_defaults:
    group/feastops.k8s.k8s:
      kubeconfig: "{{ featurestore_kubeconfig }}"
      name: quickstart
      namespace: feast-quickstart
  tasks:
    - name: Read the store
      feastops.k8s.featurestore_info:
      register: found

    - name: Check its phase, its objects and its address
      ansible.builtin.assert:
        that:
          - store.status.phase == ('Ready' if has_pods else 'Pending')
          - store.children | map(attribute='kind') is superset(['Deployment', 'Service', 'Secret', 'CronJob'])
          - store.endpoints.onlineStore == 'feast-quickstart-online.feast-quickstart.svc.cluster.local:80'
          - store.endpoints.onlineStore in store.client_config
          - found.summary | select('match', 'feast-quickstart/quickstart +' ~ store.status.phase) | length == 1
      vars:
        store: "{{ found.stores[0] }}"

    - name: Serve a feature
      when: has_pods
      block:
        - name: Materialize the features
          feastops.k8s.featurestore_job:
            command: materialize-incremental

        - name: Probe the store
          feastops.k8s.featurestore_info:
            probe: true
            request_timeout: 300
          register: probed

        - name: Check that it serves, and that its views are fresh
          ansible.builtin.assert:
            that:
              - probed.stores[0].probe.result == 'Serving'
              - probed.stores[0].views | selectattr('materialized_to') | rejectattr('stale') | length > 0

        - name: Fetch one through the Service
          ansible.builtin.command:
            argv: "{{ kubectl + in_pod + ['python', '-', 'http://' ~ found.stores[0].endpoints.onlineStore] }}"
            stdin: "{{ lookup('ansible.builtin.file', checkout ~ '/examples/fetch_feature.py') }}"
          vars:
            in_pod: [exec, --stdin, deploy/feast-quickstart, --container=online, --]
          environment: "{{ lab_environment }}"
          changed_when: false
          register: fetched

        - name: Check that it is a rate
          ansible.builtin.assert:
            that: 0 < fetched.stdout.split()[-1] | float < 1

    - name: Hand the store to the playbooks below
      ansible.builtin.set_fact:
        has_pods: "{{ has_pods }}"
        featurestore_kubeconfig: "{{ featurestore_kubeconfig }}"
        featurestore_name: quickstart
        featurestore_namespace: feast-quickstart
        backup_file: "{{ molecule_ephemeral_directory }}/registry.json"

- name: Back up its registry
  ansible.builtin.import_playbook: feastops.k8s.backup
  vars:
    featurestore_dest: "{{ backup_file }}"
  when: has_pods

- name: Restore its registry
  ansible.builtin.import_playbook: feastops.k8s.restore
  vars:
    featurestore_src: "{{ backup_file }}"
  when: has_pods

- name: Show the store
  ansible.builtin.import_playbook: feastops.k8s.status

- name: Verify the backup
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Check that it held all that the registry has
      ansible.builtin.assert:
        that: "'its registry is already as in the backup' in __featurestore_restore.msg"
      when: has_pods
