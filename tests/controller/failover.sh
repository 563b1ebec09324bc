# A standby takes over from a leader that dies or is cut off, and no job notices.
# shellcheck source=tests/harness/standbys.bash
. "$TESTS/harness/standbys.bash"

# survives FAULT...: a batch job and an srun run across the fault, and another job follows it.
survives() {
    local job srun later start
    gate batch_began batch_ends task_began task_ends
    job=$(submit -w n2 --wrap 'echo ran >>runs; echo >batch_began; read -r _ <batch_ends')
    srun -w n2 sh -c 'echo before; echo >task_began; read -r _ <task_ends; echo after' >srun.out &
    srun=$!
    await_gate batch_began
    await_gate task_began

    start=${EPOCHREALTIME/./}
    "$@"
    # Only the time is reported, since a busy machine may take longer.
    eventually timeout 1 squeue -j "$job"
    echo "$*: served again after $(((${EPOCHREALTIME/./} - start) / 1000)) ms" >>"${FAILOVER_TIMES:-/dev/null}"
    later=$(submit -N2 --wrap true)
    ((later > job + 1)) || fail "job $later has an id that was used"

    open_gate batch_ends
    open_gate task_ends
    wait $srun
    await_end "$job" "$later"
    expect 'before after' words cat srun.out
    expect ran cat runs
    expect 'COMPLETED COMPLETED COMPLETED' words sacct -nX -j "$job,$((job + 1)),$later" -o state
}

test_the_leader_dies() {
    local old
    old=$(leader)
    survives kill -KILL "$(daemon_pid "$old")"
    expect "$old" standby
    expect_match "at $old is DOWN" scontrol ping
    controller_start "$old"
    await_health
}

test_the_leader_is_cut_off() {
    local old
    old=$(leader)
    survives isolate "$old"
    expect "$old" standby
    eventually grep 'no longer leads' "$LAB/$old.log"
    rejoin "$old"
    await_health
}

test_the_leader_reaches_the_database_but_no_node() {
    local old
    old=$(leader)
    survives partition "$old" n1 n2
    expect "$old" standby
    eventually grep 'it reaches no node' "$LAB/$old.log"
    partition_mend "$old"
    await_health
}

test_an_administrator_orders_a_takeover() {
    local old
    old=$(leader)
    refused 1 'may order a takeover' as ada scontrol takeover
    survives eventually scontrol takeover
    expect_match "root.takeover, Leader=$old->" sacctmgr -nP show txn 'Action=Modify Clusters' format=actor,info
    expect "$old" standby
    await_health
}

test_the_leader_stops_and_hands_over() {
    local old pid
    old=$(leader) pid=$(daemon_pid controller)
    survives kill -TERM "$pid"
    expect "$old" standby
    eventually is_dead "$pid"
    controller_start "$old"
    await_health
}
