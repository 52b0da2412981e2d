# The Slurm that slurm/testbed starts on one machine. Its GPUs are pretend, so none are asked for.
partition: test
mpi: pmix
ranks-per-node: 1
threads-per-rank: 1
one-at-a-time: true # all nodes share this machine's cores
environment:
  GRADGAUGE_MARKS: testbed
