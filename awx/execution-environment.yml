---
# Build the collection into this folder first; docs/production.md has the commands.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.18
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: collection/feastops-k8s-2.0.0.tar.gz
        type: file
additional_build_files:
  - src: feastops-k8s-2.0.0.tar.gz
    dest: collection
