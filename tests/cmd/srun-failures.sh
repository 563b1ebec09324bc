# srun: its exit status, its signals, and what it does when tasks, nodes and daemons fail.
# shellcheck disable=SC2016 # The tasks expand their own variables.

# start SCRIPT OPTION...: runs srun in the background until rank 0 is up. Sets $srun and $job.
start() {
    rm -f up && gate up
    srun "${@:2}" bash -c "${SETUP:-}"'
        ((SLURM_PROCID)) || { echo "$SLURM_JOB_ID" >job; echo began >&2; echo >up; }; '"$1" >out 2>errors &
    srun=$!
    await_gate up
    eventually grep began errors # A task may begin before srun heeds signals.
    job=$(<job)
}
exits() {
    local status=0
    wait "$srun" || status=$?
    ((status == $1)) || fail "srun exited with $status, not $1: $(<errors)"
}
IDLE='while :; do sleep 300 & wait $!; done'

test_status_is_the_worst_and_failures_are_named() {
    # One line names them all only if they end close together.
    eventually refused 3 '^srun: error: n1: tasks 0-3: Exited with exit code 3$' srun -w n1 -n4 sh -c 'exit 3'
    refused 9 'task 1: Exited with exit code 9' srun -N2 sh -c 'exit $((SLURM_PROCID ? 9 : 2))'
    refused 137 'task 1: Killed' srun -n2 sh -c '[ $SLURM_PROCID = 0 ] && exit 200; kill -KILL $$'
    refused 2 'no-such-program.*No such file' srun no-such-program
    start 'exit 7'
    exits 7
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
}

test_one_failure_ends_the_others_only_when_asked() {
    local stuck='[ $SLURM_PROCID = 0 ] && exit 3; exec sleep 300'
    refused 143 'task 1: Terminated' srun -N2 -K sh -c "$stuck"
    refused 137 'First task exited 1s ago.*task 1: running' srun -N2 --wait=1 sh -c "$stuck"
    gate go
    SLURM_KILL_BAD_EXIT=1 start '((SLURM_PROCID)) || exit 3; read -r _ <go; echo survived' -N2 -K0
    eventually grep 'exit code 3' errors
    open_gate go
    exits 3
    expect survived cat out
}

test_signals_reach_the_tasks_past_a_stalled_reader() {
    gate stalled up heard
    exec 3<>stalled
    srun bash -c 'trap "echo >heard" USR1; yes & echo >up; while :; do wait; done' >stalled 2>errors &
    srun=$!
    await_gate up
    eventually read -t 0 <&3
    kill -USR1 $srun
    await_gate heard
    kill -TERM $srun
    exits 137
}

test_closed_output_ends_the_tasks_as_in_a_pipeline() {
    srun yes 2>errors | head -n 1 >out || true
    expect y cat out errors
}

test_first_interrupt_lists_the_tasks_and_a_second_ends_them() {
    start "$IDLE" -n2
    kill -INT $srun
    eventually grep "StepId=$job.0 tasks 0-1: running" errors
    eventually eval "kill -INT $srun; grep 'forcing job termination' errors"
    wait $srun && fail 'srun succeeded'
    await_end "$job"
    expect_match CANCELLED outcome "$job"
}

test_interrupt_can_be_passed_on_or_be_final() {
    SETUP='trap "exit 5" INT' start "$IDLE" --disable-status
    kill -INT $srun
    exits 5
    start 'exec sleep 300' --quit-on-interrupt
    kill -INT $srun
    exits 130
}

test_killed_srun_takes_its_job_or_step_along() {
    SETUP='echo $$ >pid' start 'exec sleep 300'
    kill -KILL $srun
    await_end "$job"
    eventually is_dead "$(<pid)"

    local held
    held=$(submit --wrap 'sleep 300')
    await_start "$held"
    start 'exec sleep 300' --jobid="$held"
    kill -KILL $srun
    srun --jobid="$held" true 2>/dev/null
    expect RUNNING field "$held" JobState
}

# It is stopped while it waits, so it never reads the news that its step has begun.
test_srun_that_dies_as_its_step_begins_takes_it_along() {
    local held
    held=$(submit --wrap 'sleep 300')
    await_start "$held"
    gate go
    start 'read -r _ <go' --jobid="$held"
    srun --jobid="$held" sleep 300 2>waiting &
    eventually grep 'the step waits' waiting
    kill -STOP $!
    open_gate go
    eventually expect_match "$held.1" squeue -hs -j "$held"
    kill -KILL $!
    timeout "$PATIENCE" srun -Q --jobid="$held" true
}

test_signal_or_scancel_withdraws_a_queued_srun() {
    srun -H -J queued true 2>errors &
    srun=$!
    eventually grep queued errors
    kill -TERM $srun
    exits 1
    expect '' squeue -h -n queued
    rm errors
    srun -H -J queued true 2>errors &
    srun=$!
    eventually grep queued errors
    scancel -n queued
    exits 1
    grep -q 'was cancelled by' errors
}

test_cancellation_is_explained() {
    start 'exec sleep 300'
    scancel "$job"
    exits 143
    grep -q "job $job was cancelled by $(id -un)" errors
}

test_restarts_of_the_daemons_are_ridden_out() {
    gate go
    start '((SLURM_PROCID)) || { read -r _ <go; echo after; }' -w 'n[1-2]'
    for daemon in controller n1 n2; do
        crash $daemon
        revive
    done
    open_gate go
    exits 0
    expect after cat out
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
}

test_failed_node_is_named() {
    start 'exec sleep 300' -w 'n[3-4]'
    scontrol update NodeName=n4 State=DOWN Reason=test
    wait $srun && fail 'srun succeeded'
    scontrol update NodeName=n4 State=RESUME
    grep -q 'Job step aborted.*n4' errors || fail "$(<errors)"
}

test_site_can_end_steps_at_a_bad_exit() {
    echo KillOnBadExit=1 >>"$LAB/slurm.conf"
    scontrol reconfigure
    refused 143 'task 1: Terminated' srun -N2 sh -c '[ $SLURM_PROCID = 0 ] && exit 3; exec sleep 300'
    config >"$LAB/slurm.conf"
    scontrol reconfigure
}
