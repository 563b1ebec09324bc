# The limit on a job's processes.
# shellcheck disable=SC2016

config() {
    cat <<'END'
ClusterName=test
DefMemPerCPU=100
KillWait=1
NodeName=n1 CPUs=4 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
END
}

# Writes ./spawn, which starts at most 40 idle processes, and counts them in the file `count`.
spawn_write() {
    lines '#!/bin/sh' 'for n in $(seq 40); do sleep 600 & echo $n >count; done' >spawn
    chmod +x spawn
}

test_the_default_is_generous_and_leaves_half_of_the_node() {
    needs_root
    local job limit
    job=$(submit -o out --wrap 'path=$(sed -n "s/^[0-9]*:pids://p" /proc/self/cgroup)
        cat "/sys/fs/cgroup/pids$path/pids.max" 2>/dev/null || cat "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/pids.max"')
    await_end "$job"
    limit=$(<out)
    ((limit >= 1000 && limit <= $(</proc/sys/kernel/pid_max) / 2)) || fail "the limit is $limit"
}

test_the_sites_limit_binds_scripts_and_steps_and_is_told() {
    needs_root
    config_add MaxJobProcesses=20
    scontrol reconfigure
    spawn_write
    local command job
    for command in ./spawn 'srun ./spawn'; do
        job=$(submit --wrap "$command")
        await_end "$job"
        (($(<count) > 10 && $(<count) < 20)) || fail "$command started $(<count) processes"
        expect_match 'n1: it was refused a new process or thread: it may have 20 at once' drover why "$job"
    done
}

test_a_running_job_is_told_and_unlimited_lifts_it() {
    needs_root
    config_add MaxJobProcesses=20
    scontrol reconfigure
    spawn_write
    local job
    job=$(submit --wrap './spawn; exec sleep 600')
    eventually expect_match 'is RUNNING.*refused a new process' drover why "$job"
    config_add MaxJobProcesses=UNLIMITED
    scontrol reconfigure
    sbatch -Q --wait --wrap ./spawn
    expect 40 cat count
}

test_without_cgroups_the_users_limit_stands_in() {
    needs_root
    config_add MaxJobProcesses=500
    scontrol reconfigure
    crash n1
    DROVER_WITHOUT=cgroups revive
    expect 1000 as ada srun -c2 bash -c 'ulimit -Hu'
}
