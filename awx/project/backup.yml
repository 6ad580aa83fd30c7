---
- name: Run the collection's playbook
  ansible.builtin.import_playbook: feastops.k8s.backup
