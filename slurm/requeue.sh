#!/bin/bash
# job.sh sources this, and the build copies what follows into a campaign's job scripts, which stand alone.

# run_warnable COMMAND...: passes on Slurm's warning of the time limit.
# A trap runs only while bash waits, and ends that wait.
run_warnable() {
  local interrupted=1 code
  "$@" &
  trap 'warned=1 interrupted=1; kill -USR1 $!' USR1
  while ((interrupted)); do
    interrupted=0
    wait $!
    code=$?
  done
  return "$code"
}

# requeue_if_warned STATUS MOST_REQUEUES
requeue_if_warned() {
  if ((${warned:-0} && $1 != 0 && ${SLURM_RESTART_COUNT:-0} < $2)); then exec scontrol requeue "$SLURM_JOB_ID"; fi
}
