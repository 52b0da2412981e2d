#!/bin/bash
#SBATCH --job-name=gradgauge-collectives
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --exclusive
#SBATCH --time=00:30:00
#SBATCH --no-requeue
#
# Allreduce, broadcast and join, with the MPI library's own algorithm beside gradgauge's.
# Submit it from the top of the checkout. Options before the script's name are sbatch's, those after it gradgauge's:
#
#   sbatch slurm/collectives.sbatch
#   sbatch --nodes=8 --ntasks-per-node=4 slurm/collectives.sbatch --benchmark_repetitions=3

# shellcheck source=slurm/job.sh
source "${GRADGAUGE_HOME:-.}/slurm/job.sh" collectives || exit 2

launch allreduce bench allreduce --algorithm library,auto "$@"
launch broadcast bench broadcast --algorithm library,auto "$@"
launch join bench join "$@"
report
