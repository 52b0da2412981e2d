# Which threshold, algorithm and compression suit your model on this network?
# Give your own `tensors` and `backward-time`: a time, or the run file of a training. See the cost with --dry-run.
nodes: [2, 8]
launches: 3
time-limit: 00:15:00

cases:
  # `library` at Horovod's 128 MiB or PyTorch's 25 MiB is what you get without tuning.
  - name: fusion
    bench: allreduce
    tensors: resnet50-imagenet
    backward-time: 120ms
    algorithm: [library, auto, ring] # on GPUs, ring runs only with `transport: mpi-staged`
    threshold: [1MiB, 4MiB, 12MiB, 25MiB, 64MiB, 128MiB]
    compression: [none, f16]
