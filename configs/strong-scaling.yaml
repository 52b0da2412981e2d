# Strong scaling of training: the ranks share one global batch, so each has less to do from 1 to 16 nodes.
# Every job's ranks must divide it. See the cost first with --dry-run.
nodes: [1, 2, 4, 8, 16]
launches: 3
time-limit: 00:30:00

cases:
  - train: resnet50
    global-batch: 768
    data-mode: resident
    steps: 30

  - train: mnist-mlp
    global-batch: 1536
    steps: 300
    time-limit: 00:05:00
