labelSelector: topology.kubernetes.io/zone=a
