# Replicas as threads of one process. Each launch trains on one device first, and then on the replicas.
nodes: 1
ranks-per-node: 1
launches: 3
time-limit: 00:15:00

cases:
  - train: mnist-replicated
    sweep:
      replicas: [2, 4]
