# A controller that is paused, hears no node or has its clock set, and jobs that outlive a node.

config() {
    cat <<END
ClusterName=test
KillWait=1
SlurmdTimeout=3
AccountingStorageEnforce=limits
PriorityType=priority/multifactor
PriorityCalcPeriod=00:00:01
NodeName=n[1-3] CPUs=2 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
END
}

# In place, since the controller has the file mapped.
lag_set() { python3 -c 'import struct, sys; sys.stdout.buffer.write(struct.pack("q", int(sys.argv[1])))' "$1" 1<>lag; }

restart_with_lag() {
    local helpers=${RAW_COMMAND:-$TESTS/../build/release/tests/harness/raw-command}
    crash controller
    lag_set "$1"
    CLOCK_LAG_FILE=$PWD/lag LD_PRELOAD=${helpers%/*}/libslow-clock.so \
        ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 revive
    eventually squeue
}

account_make() {
    manage add account "$1" GrpTRESMins=cpu=60
    manage add user "$(id -un)" account="$1"
}

seconds_run() { sacct -nXP -j "$1" -o elapsedraw; }
usage() { sshare -nP -A "$1" -o rawusage | head -n1; }
is_small() { (($1 >= 0 && $1 < 1000)) || fail "$1 is not a few seconds"; }

test_a_pause_past_slurmd_timeout_ends_no_job() {
    account_make paused
    job=$(stay -A paused -N3 -t 10 --no-requeue)
    await_start "$job"
    kill -STOP "$(daemon_pid controller)"
    sleep 5 # The fault itself.
    kill -CONT "$(daemon_pid controller)"
    srun --jobid "$job" -N3 true
    expect RUNNING squeue -h -j "$job" -o %T
    expect '' sinfo -hR
}

test_a_controller_that_hears_no_node_ends_no_job() {
    account_make alone
    job=$(stay -A alone -N3 -t 10 --no-requeue)
    await_start "$job"
    agents=("$(daemon_pid n1)" "$(daemon_pid n2)" "$(daemon_pid n3)")
    kill -STOP "${agents[@]}"
    sleep 5 # The fault itself.
    state=$(squeue -h -j "$job" -o %T)
    kill -CONT "${agents[@]}"
    expect RUNNING echo "$state"
    srun --jobid "$job" -N3 true
    expect '' sinfo -hR
}

test_steps_of_the_clock_are_not_charged() {
    account_make stepped
    job=$(stay -A stepped -t 10)
    await_start "$job"
    for step in 'restart_with_lag -2592000' 'lag_set 3600' 'lag_set -3600' 'restart_with_lag 2592000' 'lag_set 0'; do
        $step
        srun --jobid "$job" true
        expect_match '^RUNNING [0-9]:[0-9]{2}$' squeue -h -j "$job" -o '%T %M'
        is_small "$(seconds_run "$job")"
        is_small "$(usage stepped)"
    done
    scancel "$job"
    await_end "$job"
    is_small "$(seconds_run "$job")"
    expect_match "the controller's clock was set back by 259" drover why "$job"
}

test_a_step_of_the_clock_purges_no_transaction() {
    manage add account ancient
    manage add account recent
    sqlite3 -cmd '.timeout 5000' "$CLUSTER/state/drover.db" \
        'UPDATE txn SET time = 1 WHERE id < (SELECT max(id) FROM txn)'
    config_add PurgeTXNAfter=12hours
    scontrol reconfigure
    restart_with_lag -2592000
    eventually expect recent sacctmgr -nP show txn Accounts=ancient,recent format=where
    lag_set 0
}

test_no_kill_drops_a_node_that_goes_down() {
    account_make spared
    gate started go
    job=$(submit -A spared -N3 -t 10 --no-kill -o out --wrap \
        'echo >started; read -r _ <go; srun printenv SLURMD_NODENAME | sort | xargs')
    await_gate started
    eventually expect_match '^[1-9]' seconds_run "$job"
    scontrol update NodeName=n2 State=DOWN Reason=dead
    expect 'RUNNING 2 n[1,3]' squeue -h -j "$job" -o '%T %D %N'
    crash controller
    revive
    eventually expect 'RUNNING 2 n[1,3]' squeue -h -j "$job" -o '%T %D %N'
    refused 1 'may use only 2' srun --jobid "$job" -N3 true
    open_gate go
    await_end "$job"
    expect 'n1 n3' cat out
    expect "$(lines 'RESIZING|3|n[1-3]' 'COMPLETED|2|n[1,3]')" sacct -nXP -j "$job" -o state,nnodes,nodelist
    scontrol update NodeName=n2 State=RESUME
}
