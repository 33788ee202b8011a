image:
  repository: registry.example.com/shop
  tag: "1.4"
replicas: 2
# The shop's public host name. Without one there is no Ingress.
host: shop.example.com
# Whether to run an agent on each node that ships the logs.
logAgent: false
