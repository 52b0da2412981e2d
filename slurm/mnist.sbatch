#!/bin/bash
#SBATCH --job-name=gradgauge-mnist
#SBATCH --nodes=2
#SBATCH --cpus-per-task=1
#SBATCH --exclusive
#SBATCH --time=00:15:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
#
# Trains mnist-mlp. Run 'gradgauge data fetch mnist' first, or pass --data.
# Submit it from the top of the checkout. Options before the script's name are sbatch's, those after it gradgauge's:
#
#   sbatch slurm/mnist.sbatch
#   sbatch --nodes=4 slurm/mnist.sbatch --epochs 2

# shellcheck source=slurm/job.sh
source "${GRADGAUGE_HOME:-.}/slurm/job.sh" mnist || exit 2

launch_resumable mnist-mlp train mnist-mlp "$@"
report
