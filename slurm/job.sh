#!/bin/bash
# What the .sbatch scripts beside this file share. They source it with a name for their results.
#
#   GRADGAUGE_HOME  the checkout, when submitting from another folder
#   SLURM_MPI_TYPE  srun's --mpi: pmix for Open MPI, pmi2 for MPICH. See 'srun --mpi=list'

gradgauge=${GRADGAUGE_HOME:-.}/build/gradgauge
out=results/$1-${SLURM_JOB_ID:?submit this script with sbatch}
status=0
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}

# launch NAME ARGUMENT...: gradgauge on all of the job's tasks, writing NAME.h5.
launch() {
  local cpus=${SLURM_CPUS_PER_TASK:-1} threads=()
  [[ " ${*:2}" == *" --threads"* ]] || threads=(--threads "$cpus")
  # Without -K1 the other ranks wait for a dead one until the time limit. srun does not inherit --cpus-per-task.
  srun -K1 --export=ALL --cpus-per-task="$cpus" ${SLURM_GPUS_PER_NODE:+--gpu-bind=none} \
    "$gradgauge" "${@:2}" "${threads[@]}" --out "$out/runs/$1.h5" || status=$?
}

# launch_on_gpus ARGUMENT...: the cases of gpu-4.sbatch and gpu-8.sbatch. One resident batch keeps the CPUs out of it.
launch_on_gpus() {
  launch allreduce bench allreduce --device cuda "$@"
  launch broadcast bench broadcast --device cuda "$@"
  launch resnet50 train resnet50 --device cuda --image-size 224 --classes 1000 --batch 64 --data-mode resident \
    --steps 100 "$@"
}

# Reports on whatever was measured, and ends the job with the last failure's exit code.
report() {
  "$gradgauge" report "$out/runs" --out "$out" || ((status != 0)) || status=2
  exit "$status"
}

[[ -x $gradgauge ]] || { echo "$gradgauge is missing: build it, or set GRADGAUGE_HOME" >&2; exit 2; }
mkdir -p "$out/runs"
