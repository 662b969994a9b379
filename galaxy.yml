namespace: gpudeck
name: provision
version: 0.2.0
readme: README.md
authors:
  - The gpudeck maintainers
description: Turn hosts into a GPU Kubernetes cluster from one Environment file, with your own scripts at five phases.
repository: https://example.org/gpudeck/provision  # Galaxy requires one. Put the real address here before publishing.
license:
  - Apache-2.0
tags:
  - infrastructure
  - linux
  - kubernetes
  - nvidia
  - gpu
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - artifacts
  - awx/backup.yml
  - awx/collections
  - awx/maintenance.yml
  - awx/restore.yml
  - awx/status.yml
  - awx/support.yml
  - awx/validate.yml
  - awx/verify.yml
  - benchmarks
  - collections
  - context
  - generator
  - pyproject.toml
  - requirements-*.txt
  - site.yml
  - tests
