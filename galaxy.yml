---
namespace: feastops
name: k8s
version: 2.0.0
readme: README.md
authors:
  - The feastops.k8s maintainers
description: Deploy and run Feast feature stores on Kubernetes, from a playbook, from AWX, or as an operator
license:
  - GPL-3.0-or-later
tags:
  - cloud
  - infrastructure
  - kubernetes
  - feast
repository: https://github.com/feastops/k8s
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - build
  - molecule
  - pyproject.toml
  - tests
  - tools
