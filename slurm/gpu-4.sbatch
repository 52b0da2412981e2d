#!/bin/bash
#SBATCH --job-name=gradgauge-gpu-4
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=0
#SBATCH --exclusive
#SBATCH --time=00:30:00
#SBATCH --no-requeue
#
# Allreduce, broadcast and ResNet-50 at 224x224 on nodes of 4 GPUs, with one rank for each.
# Submit it from the top of the checkout. Options before the script's name are sbatch's, those after it gradgauge's:
#
#   sbatch --partition=gpu slurm/gpu-4.sbatch
#   sbatch --partition=gpu --nodes=8 slurm/gpu-4.sbatch --transport mpi-staged

# shellcheck source=slurm/job.sh
source "${GRADGAUGE_HOME:-.}/slurm/job.sh" gpu-4 || exit 2

launch_on_gpus "$@"
report
