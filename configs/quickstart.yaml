# What scripts/quickstart runs: a little of everything, in 1 to 3 minutes on 2 cores.
# With --local, a node count is a rank count.
nodes: [1, 2]
time-limit: 00:10:00

cases:
  - name: allreduce-sizes
    bench: allreduce
    algorithm: [library, auto]
    benchmark_min_time: 0.1

  - name: broadcast-sizes
    bench: broadcast
    algorithm: [library, auto]
    benchmark_min_time: 0.1

  - name: allreduce-fusion
    bench: allreduce
    tensors: resnet50-imagenet
    algorithm: [library, auto]
    fusion: [off, packed, inplace]
    threshold: [256KiB, 1MiB, 4MiB, 25MiB, 128MiB]
    benchmark_min_time: 0.1

  - bench: join
    benchmark_min_time: 0.1

  - train: mnist-mlp

  - train: resnet50
    steps: 40
