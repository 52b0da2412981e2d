#!/bin/bash
# What the .sbatch scripts beside this file share. They source it with a name for their results.
#
#   GRADGAUGE_HOME      the checkout when submitting from another folder, or an installed share/gradgauge
#   GRADGAUGE_REQUEUES  how often a training may requeue itself at its time limit: 3
#   SLURM_MPI_TYPE      srun's --mpi: pmix for Open MPI, pmi2 for MPICH. See 'srun --mpi=list'

gradgauge=${GRADGAUGE_HOME:-.}/build/gradgauge
[[ -d ${GRADGAUGE_HOME:-.}/build ]] || gradgauge=${GRADGAUGE_HOME:-.}/../../bin/gradgauge # installed
out=results/$1-${SLURM_JOB_ID:?submit this script with sbatch}
status=0
warned=0
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}

cpus=${SLURM_CPUS_PER_TASK:-1}
# Without -K1 the other ranks wait for a dead one until the time limit. srun does not inherit --cpus-per-task.
starter=(srun -K1 --export=ALL --cpus-per-task="$cpus" ${SLURM_GPUS_PER_NODE:+--gpu-bind=none})
# One rank a node by default. As an #SBATCH line, that would hold a range of nodes to its lower end.
[[ ${SLURM_NTASKS:-}${SLURM_NTASKS_PER_NODE:-} ]] || starter+=(--ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1)
starter+=("$gradgauge")

# launch NAME ARGUMENT...: gradgauge on all of the job's tasks, writing NAME.h5. It passes SIGUSR1 on.
launch() {
  local threads=() code
  [[ " ${*:2}" == *" --threads"* ]] || threads=(--threads "$cpus")
  "${starter[@]}" "${@:2}" "${threads[@]}" --out "$out/runs/$1.h5" &
  trap 'warned=1; kill -USR1 $!' USR1
  until wait $!; code=$?; ! kill -0 $! 2>/dev/null; do :; done # the signal ends a wait
  ((code == 0)) || status=$code
}

# launch_resumable NAME train ARGUMENT...: warned of the time limit, it saves a snapshot and requeues the job.
launch_resumable() {
  local more=() restarts=${SLURM_RESTART_COUNT:-0}
  [[ " ${*:2}" == *" --snapshots"* ]] || more+=(--snapshots "$out/snapshots")
  ((restarts == 0)) || [[ " ${*:2}" == *" --resume"* ]] || more+=(--resume)
  launch "$@" "${more[@]}"
  if ((warned && status != 0 && restarts < ${GRADGAUGE_REQUEUES:-3})); then exec scontrol requeue "$SLURM_JOB_ID"; fi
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
