#!/bin/bash
# The build copies what follows into the job scripts of a campaign's heterogeneous jobs.

# With two parts and pmix, Slurm 22.05's srun sometimes stays for ever after its tasks have ended. So each task is
# started by "${noting_status[@]}", which names a file in $statuses after its exit status.
statuses=$(mktemp -d "$PWD/logs/.statuses.XXXXXX") || exit 2
# shellcheck disable=SC2016,SC2034
noting_status=(bash -c 'trap : TERM; "$@"; code=$?; : >"$0/$code"; exit "$code"' "$statuses")

# run_until_tasks_end SRUN_COMMAND...: ends an srun that outlives the first task by $GRADGAUGE_SRUN_GRACE seconds.
run_until_tasks_end() {
  local late=0 file code=0
  "$@" &
  while kill -0 $! 2>/dev/null && ((late < ${GRADGAUGE_SRUN_GRACE:-30})); do
    sleep 1
    [[ -z $(ls "$statuses") ]] || ((++late))
  done
  if kill -KILL $! 2>/dev/null; then
    echo "srun outlived its tasks, and was ended"
    for file in "$statuses"/*; do ((${file##*/} <= code)) || code=${file##*/}; done
  else
    wait $! || code=$?
  fi
  rm -r "$statuses"
  return "$code"
}
