apiVersion: v2
name: potsherd
description: A multi-core cache server that speaks Redis's protocol
version: 0.1.0
appVersion: 0.1.0
# A member reads its index from the pod-index label.
kubeVersion: ">=1.28.0-0"
