# A step's tasks on their nodes: what they are given, their streams, and how they end.
# shellcheck disable=SC2016

sorted() { "$@" | sort -s -n; }
step_field() { sacct -nP --noconvert -j "$1" -o "$2"; }
shepherd_of() { srun --jobid="$1" sh -c 'echo $PPID'; }
descriptors_of() { find "/proc/$1/fd" -mindepth 1 | wc -l; }
has_at_most() { (($(descriptors_of "$1") <= $2)); }

test_environment() {
    local job
    job=$(occupy -w 'n[1-3]' -N3 --ntasks-per-node=2)
    expect "$(lines '0 0 0 n2 0,2' '1 0 1 n3 1' '2 1 0 n2 0,2')" sorted srun --jobid="$job" -r1 -N2 -n3 -m cyclic \
        sh -c 'echo "$SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURMD_NODENAME $SLURM_GTIDS"'
    expect '1 n2 1 1 3 n[1-3]' words srun --jobid="$job" -r1 -N1 -n1 \
        printenv SLURM_STEP_ID SLURM_STEP_NODELIST SLURM_NNODES SLURM_NTASKS SLURM_JOB_NUM_NODES SLURM_JOB_NODELIST
    expect '3 6' words srun --jobid="$job" -E -N1 -n1 printenv SLURM_NNODES SLURM_NTASKS
}

test_programs() {
    printf '#!/bin/sh\necho here\n' >beside
    refused 13 'beside: Permission denied' srun -Q beside
    chmod +x beside
    expect here srun -Q beside
    refused 2 'no-such-program: No such file or directory' srun -Q no-such-program
    lines '3,0-1 echo %t %o' '* echo %t rest' >programs
    expect "$(lines '0 1' '1 2' '2 rest' '3 0')" sorted srun -Q -n4 --multi-prog programs
}

test_streams_can_be_opened_again() {
    needs_root
    expect 'word' as ada srun -Q sh -c 'cat /dev/stdin >/dev/stdout' <<<word
}

test_shared_file_has_whole_labelled_lines() {
    local rank
    echo stale >out-0
    srun -Q -N1 -n3 -l -o 'out-%n' sh -c 'seq 20000; printf last'
    for rank in 0 1 2; do
        cmp <(sed -n "s/^$rank: //p" out-0) <(seq 20000 && echo last)
    done
    expect 60003 wc -l <out-0
}

test_each_task_has_its_own_files() {
    echo zero >in.0
    echo one >in.1
    srun -Q -n2 -i 'in.%t' -o 'made/out.%t' cat
    expect 'zero one' words cat made/out.0 made/out.1
}

test_bad_file_starts_no_task() {
    touch plain
    refused 1 'plain/0: Not a directory' srun -Q -N1 -n2 -o 'plain/%n' touch started
    [[ ! -e started ]]
    ln -s /dev/full full-0
    refused 1 'full-0: No space left on device' srun -Q -N1 -n2 -o 'full-%n' echo word
}

test_stuck_file_holds_up_no_other_step() {
    local job
    job=$(occupy -N1 -n4)
    gate never-0
    srun --jobid="$job" -n2 --exact -o 'never-%n' true &
    eventually expect RUNNING step_field "$job.0" state
    expect free srun --jobid="$job" -n1 --overlap echo free
    scancel "$job.0"
    wait $! && fail 'its srun succeeded'
    eventually expect_match CANCELLED step_field "$job.0" state
}

test_input_passes_tasks_that_take_none() {
    gate finish
    head -c 3000000 /dev/urandom >data
    srun -Q -N1 -n3 sh -c 'case $SLURM_PROCID in
        0) cat >copy; echo >finish ;;
        1) exec <&-; read -r _ <finish ;;
        esac' <data
    cmp data copy
}

test_unbuffered_passes_part_of_a_line() {
    gate finish
    srun -Q -u sh -c 'printf part; read -r _ <finish; echo' >out &
    eventually expect part cat out
    open_gate finish
    wait $!
    cmp out <(echo part)
}

test_strays_end_with_their_step() {
    needs_root # Only a cgroup keeps a new session with its step.
    local job stray
    job=$(occupy)
    gate up
    stray=$(srun --jobid="$job" sh -c 'setsid sh -c "echo >up; exec sleep 600" & read -r _ <up; echo $!')
    is_dead "$stray"
    expect RUNNING field "$job" JobState
}

test_cancelled_step_is_told() {
    local job
    job=$(occupy)
    gate up
    srun --jobid="$job" sh -c 'echo >up; exec sleep 600' >out 2>&1 &
    await_gate up
    scancel "$job.0"
    wait $! && fail 'its srun succeeded'
    expect_match "\*\*\* STEP $job.0 ON n[0-9] CANCELLED AT " cat out
}

test_task_that_ignores_sigterm_is_killed() {
    gate up
    refused 137 'asked.*task 1: Killed' srun -Q -N1 -n2 -K sh -c '
        [ "$SLURM_PROCID" = 0 ] && read -r _ <up && exit 3
        trap "echo asked >&2" TERM; echo >up; while :; do sleep 1 & wait; done'
}

test_steps_have_kill_wait_when_their_job_ends() {
    local job
    job=$(occupy -N2 -w 'n[1-2]')
    gate up-n1 up-n2
    srun --jobid="$job" sh -c 'trap "sleep 0.1; echo saved; exit" TERM; sleep 600 & echo >up-$SLURMD_NODENAME; wait' >out &
    await_gate up-n1
    await_gate up-n2
    scancel "$job"
    wait $! || true
    expect 'saved saved' words cat out
}

test_step_ending_waits_for_an_agent() {
    local job
    job=$(occupy -w n1)
    gate up finish
    srun --jobid="$job" sh -c 'echo >up; read -r _ <finish; echo last; exit 3' >out 2>/dev/null &
    await_gate up
    crash n1
    open_gate finish
    revive
    wait $! && fail 'its srun succeeded'
    expect last cat out
    eventually expect 'FAILED|3:0' step_field "$job.0" state,exitcode
}

test_steps_leave_no_descriptor() {
    local job shepherd before
    job=$(occupy -N1 -n2)
    shepherd=$(shepherd_of "$job" | sort -u)
    before=$(descriptors_of "$shepherd")
    for _ in 1 2 3 4; do
        srun --jobid="$job" -u -o 'out-%n' cat <<<word
        srun --jobid="$job" no-such-program 2>/dev/null && fail 'it ran'
    done
    # Its job's cgroup may have come to be watched since.
    eventually has_at_most "$shepherd" $((before + 4))
}
