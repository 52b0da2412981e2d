#!/bin/bash
#SBATCH --job-name=gradgauge-gpu-8
#SBATCH --nodes=2
#SBATCH --gpus-per-node=8
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=12
#SBATCH --mem=0
#SBATCH --exclusive
#SBATCH --time=00:30:00
#SBATCH --no-requeue
#
# Allreduce, broadcast and ResNet-50 at 224x224 on nodes of 8 GPUs, with one rank for each.
# Submit it from the top of the checkout. Options before the script's name are sbatch's, those after it gradgauge's:
#
#   sbatch --partition=gpu slurm/gpu-8.sbatch
#   sbatch --partition=gpu --nodes=8 slurm/gpu-8.sbatch --transport mpi-staged

# shellcheck source=slurm/job.sh
source "${GRADGAUGE_HOME:-.}/slurm/job.sh" gpu-8 || exit 2

launch_on_gpus "$@"
report
