# The controller's log has a line for each job's submission, start and end.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=10
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
END
}

# logged JOB: its lines, without their dates.
logged() { touch "$LAB/revived.log" && cat "$CLUSTER/controller.log" "$LAB/revived.log" | sed -nE "s/^[0-9T:-]+ job ($1[ _])/\1/p"; }
who() { echo "User=$(id -un) UID=$(id -u) Partition=main"; }

test_a_job_has_three_lines() {
    local job
    job=$(submit -J $'x\n2037-01-01T00:00:00 job 1 ended' -o /dev/null --wrap 'exit 3')
    eventually expect "$(lines "$job submitted: $(who)" "$job started: $(who) NodeList=n1" \
        "$job ended: $(who) NodeList=n1 State=FAILED ExitCode=3:0")" logged "$job"
}

test_each_task_of_an_array_has_its_own() {
    local job
    job=$(submit -a 1-50 -o /dev/null --wrap true)
    await_end "$job"
    eventually expect 101 grep -cE "job ${job}[ _]" "$CLUSTER/controller.log"
    expect_match "^$job submitted: $(who) Tasks=50" logged "$job"
    expect_match "${job}_37 started" logged "$job"
    expect_match "${job}_37 ended" logged "$job"
}

events() { logged "$1" | sed -E 's/^[0-9]+ (\w+).*(State=\w+).*/\1 \2/; s/^[0-9]+ (\w+).*/\1/' | xargs; }

test_a_restart_repeats_no_line() {
    local job
    job=$(stay)
    eventually expect 'submitted started' events "$job"
    crash controller && revive
    eventually scontrol suspend "$job"
    scontrol resume "$job"
    scontrol requeuehold "$job"
    eventually expect PENDING squeue -h -j "$job" -o %T
    scancel "$job"
    eventually expect 'submitted started ended State=REQUEUED ended State=CANCELLED' events "$job"
}
