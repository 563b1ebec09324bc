# The agent: restarts, dead shepherds, a full spool, and relaying.

spool() { echo "$CLUSTER/nodes/$1/spool"; }

# holder NODE [OPTION...]: starts a job that leaves a stray process, and exits 7 at the gate `finish`.
# Sets job, shepherd, script and stray.
holder() {
    gate started finish
    # shellcheck disable=SC2016
    job=$(submit -w "$@" --wrap 'setsid sleep 600 & echo $PPID $$ $! >pids; echo >>runs; echo >started; read -r _ <finish; exit 7')
    await_gate started
    read -r shepherd script stray <pids
}

fork_server() { pgrep -P "$(daemon_pid "$1")" -f drover-shepherd; }
spool_is_clean() { ! compgen -G "$(spool "$1")/job*" && ! compgen -G "$(spool "$1")/sockets/job*"; }
stop() { kill -STOP "$1" && eventually grep -qE '^State:\s+T' "/proc/$1/status"; }

runs_a_job() {
    local next
    next=$(submit -w "$1" -o /dev/null --wrap true)
    await_end "$next"
    expect 'COMPLETED|0:0' outcome "$next"
}

test_a_job_outlives_two_agents() {
    holder n1
    crash n1
    revive
    runs_a_job n1
    crash n1
    revive
    runs_a_job n1
    open_gate finish
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
    expect 1 wc -l <runs
    is_dead "$stray"
    eventually spool_is_clean n1
}

test_a_job_outlives_changes_to_the_identity_file() {
    local file boot incarnation generation
    file=$(spool n1)/identity
    holder n1
    crash n1
    cp "$file" "$file.new" && mv "$file.new" "$file"
    revive
    runs_a_job n1
    # As release 0.1.0 writes it, after a downgrade.
    crash n1
    read -r boot incarnation generation _ <"$file"
    echo "$boot $incarnation $generation" 1<>"$file"
    revive
    runs_a_job n1
    open_gate finish
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
    expect 1 wc -l <runs
}

test_a_job_that_ends_with_no_agent_keeps_its_status() {
    holder n1
    crash n1
    open_gate finish
    eventually is_dead "$shepherd"
    revive
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
    eventually spool_is_clean n1
}

test_an_ending_survives_the_agent_that_was_sent_it() {
    holder n1
    stop "$(daemon_pid n1)"
    open_gate finish
    eventually is_dead "$stray"
    crash n1
    revive
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
}

test_an_order_waits_for_a_shepherd_that_is_slow_to_listen() {
    holder n1
    stop "$shepherd"
    crash n1
    revive
    runs_a_job n1
    scancel "$job"
    kill -CONT "$shepherd"
    await_end "$job"
    expect_match '^CANCELLED' outcome "$job"
    is_dead "$script"
}

test_sigterm_leaves_jobs_running() {
    holder n1
    local agent
    agent=$(daemon_pid n1)
    # shellcheck disable=SC2034 # revive reads it.
    mapfile -d '' crashed_command <"/proc/$agent/cmdline"
    kill -TERM "$agent"
    eventually is_dead "$agent"
    revive
    open_gate finish
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
}

test_sigquit_ends_every_job() {
    holder n1 --no-requeue
    local agent
    agent=$(daemon_pid n1)
    # shellcheck disable=SC2034 # revive reads it.
    mapfile -d '' crashed_command <"/proc/$agent/cmdline"
    kill -QUIT "$agent"
    eventually is_dead "$agent"
    is_dead "$script"
    is_dead "$stray"
    revive
    await_end "$job"
    runs_a_job n1
}

test_each_job_runs_once_however_the_agent_dies() {
    local array round
    # shellcheck disable=SC2016
    array=$(submit -w n1 -a 1-60 --no-requeue -o /dev/null --wrap 'echo $SLURM_ARRAY_TASK_ID >>runs')
    for round in 1 2 3; do
        eventually awk "END { exit NR < $round * 10 }" runs
        crash n1
        revive
        eventually pgrep -f "drover-shepherd $(spool n1)"
        runs_a_job n1
    done
    await_end "$array"
    expect "$(seq 60)" sort -n runs
}

test_a_job_cancelled_with_no_agent_never_runs() {
    stop "$(daemon_pid n1)"
    local job
    job=$(submit -w n1 --wrap 'touch ran')
    await_start "$job"
    crash n1
    scancel "$job"
    revive
    await_end "$job"
    runs_a_job n1
    expect_match '^CANCELLED' outcome "$job"
    test ! -e ran
}

shepherd_loss_check() {
    await_end "$job"
    is_dead "$script"
    is_dead "$stray"
    expect_match '^(NODE_FAIL|FAILED)' outcome "$job"
    expect_match 'shepherd died' scontrol show job "$job"
    runs_a_job n2
}

test_a_dead_shepherd_takes_its_job_with_it() {
    needs_root
    holder n2 --no-requeue
    kill -KILL "$shepherd"
    shepherd_loss_check
}

test_so_does_one_from_an_earlier_agent() {
    needs_root
    holder n2 --no-requeue
    crash n2
    revive
    runs_a_job n2
    kill -KILL "$shepherd"
    shepherd_loss_check
}

test_so_does_one_that_dies_with_no_agent() {
    needs_root
    holder n2 --no-requeue
    crash n2
    kill -KILL "$shepherd"
    revive
    shepherd_loss_check
}

test_the_cpus_that_a_dead_shepherd_set_are_put_back() {
    needs_root
    holder n2 --no-requeue
    # A plain file stands for the kernel's, and the line is what a shepherd notes of it.
    printf powersave >governor
    printf '%s\tondemand\n' "$PWD/governor" >"$(spool n2)/job$job.0/cpufreq"
    kill -KILL "$shepherd"
    shepherd_loss_check
    expect ondemand cat governor
    eventually spool_is_clean n2
}

test_a_dead_fork_server_is_replaced_and_harms_no_job() {
    holder n3
    local server
    server=$(fork_server n3)
    kill -KILL "$server"
    eventually test ! -e "/proc/$server"
    runs_a_job n3
    open_gate finish
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
}

test_a_full_spool_fails_the_node_and_spares_running_jobs() {
    needs_root
    crash n4
    cp -a "$(spool n4)" saved
    mount -t tmpfs -o size=256k,mode=755 tmpfs "$(spool n4)"
    cp -a saved/. "$(spool n4)"
    revive
    holder n4
    head -c 1M /dev/zero >"$(spool n4)/filler" 2>/dev/null || true

    submit -w n4 --no-requeue --wrap true >/dev/null
    eventually expect_match "$(spool n4)/.*No space left on device" sinfo -h -n n4 -o %E
    crash n4
    open_gate finish
    eventually is_dead "$stray"
    revive
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
    rm "$(spool n4)/filler"
    scontrol update NodeName=n4 State=RESUME
    runs_a_job n4
}

test_jobs_of_a_store_that_is_given_up_are_killed() {
    holder n1
    crash controller
    rm -r "$CLUSTER/state"
    revive
    drover recover --afresh
    eventually is_dead "$script"
    eventually is_dead "$stray"
    eventually expect idle sinfo -h -p main -o %T
    runs_a_job n1
}

test_a_second_agent_is_kept_out_of_a_spool() {
    refused 1 'already runs here' drover-agent --controller 127.0.0.1:1 --node n1 \
        --key "$CLUSTER/cluster.key" --spool-dir "$(spool n1)" --run-dir "$PWD/run"
}

relayed() { DROVER_RUN_DIR=$CLUSTER/nodes/n2/run "$@"; }

test_the_relay_carries_the_callers_identity() {
    needs_root
    local job
    job=$(relayed as ada sbatch --parsable --hold --wrap true)
    expect ada relayed squeue -h -j "$job" -o %u
    refused 1 'denied' relayed as bob scancel "$job"
}

test_the_relay_carries_large_messages_both_ways() {
    { echo '#!/bin/sh'; seq -f '# line %g' 300000; } >big.sh
    local job
    job=$(relayed sbatch --parsable --hold big.sh)
    relayed scontrol write batch_script "$job" - | cmp - big.sh
}

test_the_relay_carries_a_listing_of_many_pages() {
    local array
    array=$(submit --hold -a 1-2 --wrap true)
    for _ in $(seq 40); do
        submit --hold --comment "$(printf '%030000d' 0)" --wrap true >/dev/null
    done
    relayed squeue -h -o '%i %k' >through-agent
    squeue -h -o '%i %k' | cmp - through-agent
    grep -q "^${array}_" through-agent
}

test_a_relayed_wait_outlasts_the_controller() {
    holder n1
    relayed drover wait "$job" 2>/dev/null &
    crash controller
    revive
    open_gate finish
    local status=0
    wait $! || status=$?
    expect 1 echo "$status"
    expect 'FAILED|7:0' relayed outcome "$job"
}

# login_agent KEY: starts an agent that only relays, on ./run, and sets login.
login_agent() {
    local address
    address=$(tr '\0' '\n' <"/proc/$(daemon_pid n1)/cmdline" | grep -oE '127\.0\.0\.1:[0-9]+')
    drover-agent --relay-only --controller "$address" --key "$1" --run-dir "$PWD/run" 2>login.log &
    login=$!
    eventually test -S run/agent.sock
}

test_a_login_host_only_relays() {
    login_agent "$CLUSTER/cluster.key"
    DROVER_RUN_DIR=$PWD/run sbatch --wait --wrap 'touch ran'
    test -e ran
    DROVER_RUN_DIR=$PWD/run expect_match 'key: .* is private.*a trial job ran on n' drover doctor
    kill "$login"
    wait "$login"
}

test_a_wrong_key_is_named() {
    (umask 077 && head -c 64 /dev/urandom >wrong.key)
    login_agent wrong.key
    eventually grep -q 'same cluster key' login.log
    DROVER_RUN_DIR=$PWD/run refused 1 'PROBLEM +controller: .*same cluster key' drover doctor
    kill "$login"
    wait "$login"
    expect 1 grep -c 'same cluster key' login.log
}
