---
- name: Deploy the quickstart store
  hosts: localhost
  gather_facts: false
  vars_files:
    - vars/main.yml
  roles:
    - role: feastops.k8s.featurestore
      featurestore_fleet: molecule
      featurestore_prune: true
      featurestore_waves: [1]
