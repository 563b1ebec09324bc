# Ending and signalling running jobs: KillWait, signals, suspension, and the limits on time and memory.
# shellcheck disable=SC2016 # Jobs expand their own variables.

DATE='[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}'

# start SETUP OPTION...: starts a job that runs SETUP and then idles. Sets job and script.
start() {
    gate started
    job=$(submit -o out "${@:2}" --wrap "$1"$'\n''echo $$ >pid; echo >started; while :; do sleep 600 & wait $!; done')
    await_gate started
    script=$(<pid)
}

is_halted() { grep -qE '^State:\s+[TD]' "/proc/$1/status"; }

test_cancelling_says_so_and_then_sends_term() {
    start 'trap "echo got TERM; exit 0" TERM' -w n2
    scancel "$job"
    await_end "$job"
    expect_match "\*\*\* JOB $job ON n2 CANCELLED AT $DATE \*\*\*"$'\n.*got TERM' cat out
}

test_a_job_that_ignores_term_is_killed_after_killwait() {
    start 'trap "" TERM'
    scancel "$job"
    await_end "$job"
    is_dead "$script"
    expect 'CANCELLED|0:9' sacct -nP -j "$job.batch" -o state,exitcode
}

test_a_requeue_says_so() {
    start : --requeue
    scontrol requeuehold "$job"
    eventually expect PENDING squeue -h -j "$job" -o %T
    expect_match "CANCELLED AT $DATE DUE TO JOB REQUEUE \*\*\*" cat out
}

test_a_removed_output_file_is_not_made_again() {
    start 'rm out'
    scancel "$job"
    await_end "$job"
    test ! -e out
}

test_each_scope_of_a_signal_reaches_its_own_processes() {
    gate child heard
    start 'trap "echo script HUP" HUP; trap "echo script USR1; echo >heard" USR1; trap : USR2
        sh -c "trap \"echo child HUP\" HUP; trap \"echo child USR1\" USR1
            trap \"echo child USR2; echo >heard\" USR2
            echo >child; while :; do sleep 600 & wait \$!; done" &
        read -r _ <child' -e /dev/null
    scancel -s HUP "$job"
    scancel --batch -s USR1 "$job"
    await_gate heard
    scancel --full -s USR2 "$job"
    await_gate heard
    expect $'script USR1\nchild USR2' cat out
}

test_a_suspended_job_stands_still_until_it_is_resumed() {
    gate resumed
    start 'trap "echo >resumed" CONT'
    scontrol suspend "$job"
    eventually is_halted "$script"
    scontrol resume "$job"
    await_gate resumed
}

test_a_suspended_job_can_be_cancelled_gracefully() {
    start 'trap "echo got TERM; exit 0" TERM'
    scontrol suspend "$job"
    eventually is_halted "$script"
    scancel "$job"
    await_end "$job"
    expect_match 'got TERM' cat out
}

test_a_lowered_limit_brings_the_warning_forward() {
    gate warned
    start 'trap "echo >warned" USR1' -t 60 --signal=B:USR1@120
    scontrol update JobId="$job" TimeLimit=2
    await_gate warned
    expect RUNNING squeue -h -j "$job" -o %T
}

test_memory_beyond_the_limit_ends_the_job_even_if_its_script_succeeds() {
    needs_root
    local job
    job=$(submit --mem=40M -o out --wrap 'head -c 200M /dev/zero | tail -n 1 >/dev/null; exit 0')
    await_end "$job"
    expect_match '^OUT_OF_MEMORY' outcome "$job"
    expect_match 'exceeded its memory limit of 40M' cat out
}
