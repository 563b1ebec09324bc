# Faults that have cost real sites weeks. Each test stages one, and checks what the user is told.

config() {
    cat <<END
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
KillWait=1
UnkillableStepTimeout=1
UnkillableStepProgram=$LAB/unkillable
NodeName=n[1-2] CPUs=4 RealMemory=4000
PartitionName=main Nodes=n[1-2] Default=YES
END
}

# shellcheck source=tests/harness/staging.bash
source "$TESTS/harness/staging.bash"

HOG='dd if=/dev/zero of=/dev/null bs=200M count=1 iflag=fullblock'

test_a_login_hosts_limits_stay_behind() {
    local report='ulimit -S -v; ulimit -S -t; ulimit -S -s; ulimit -S -n; ulimit -S -l' wanted job
    wanted=$(lines "$(ulimit -S -v)" "$(ulimit -S -t)" 7000 500 "$(ulimit -H -l)")
    has_sanitizers || ulimit -S -v 4000000
    ulimit -S -t 900 -s 7000 -n 500 -l 0
    job=$(submit -o out --wrap "$report")
    await_end "$job"
    expect "$wanted" cat out
    expect "$wanted" srun bash -c "$report"
    expect_match "CPU unlimited \(the node's, not the submitter's lower one\).*STACK 7000K \(the submitter's\)" \
        scontrol show job -d "$job"
}

test_a_failure_under_a_propagated_limit_names_it() {
    local job
    ulimit -S -t 900
    job=$(submit --propagate=CPU -o out --wrap 'ulimit -S -t; exit 2')
    await_end "$job"
    expect 900 cat out
    expect_match "failed under limits .*CPU 900 \(the submitter's, by --propagate\)" why "$job"

    refused 2 '' srun --propagate=CPU sh -c 'printenv SLURM_JOB_ID >id; exit 2'
    await_end "$(<id)"
    expect_match "CPU 900 \(the submitter's, by --propagate\)" why "$(<id)"
}

test_a_dead_shepherd_is_the_cause() {
    gate started
    local job
    # shellcheck disable=SC2016
    job=$(submit --no-requeue --wrap 'echo $PPID $$ >pids; echo >started; exec sleep 300')
    await_gate started
    read -r shepherd script <pids
    kill -KILL "$shepherd"
    await_end "$job"
    expect NODE_FAIL field "$job" JobState
    expect_match 'its shepherd died' why "$job"
    # Only a cgroup lets the agent find the orphan.
    ((EUID == 0)) || kill "$script"
    eventually is_dead "$script"
}

# fork_server_of NODE
fork_server_of() { pgrep -P "$(daemon_pid "$1")" drover-shepherd; }

# All at once, since each takes several seconds to notice.
test_a_hung_shepherd_is_killed_and_is_the_cause() {
    jobs_cgroup memory n1 >/dev/null || skip 'needs a cgroup'
    gate started
    local -A ids shepherds scripts
    local name unborn server
    for name in healthy cancelled running; do
        # shellcheck disable=SC2016
        ids[$name]=$(submit -w n1 --no-requeue --wrap 'echo $PPID $$ >pids; echo >started; exec sleep 300')
        await_gate started
        read -r "shepherds[$name]" "scripts[$name]" <pids
    done
    server=$(fork_server_of n2)
    kill -STOP "${shepherds[cancelled]}" "${shepherds[running]}" "$server"
    unborn=$(submit -w n2 --wrap true)
    scancel "${ids[cancelled]}"
    await_end "${ids[cancelled]}" "${ids[running]}" "$unborn"
    expect_match 'ended CANCELLED.*its shepherd hung' why "${ids[cancelled]}"
    expect_match 'ended NODE_FAIL.*its shepherd hung' why "${ids[running]}"
    expect_match 'ended COMPLETED.*requeued: n2: its shepherd hung' why "$unborn"
    for name in cancelled running; do
        is_dead "${scripts[$name]}"
        eventually is_dead "${shepherds[$name]}"
    done
    is_dead "$server"
    expect RUNNING field "${ids[healthy]}" JobState
}

# Leaves $job running on n1 with two CPUs, and its $script frozen so that SIGKILL cannot end it.
# With the argument srun, that is the task of a step.
unkillable_stage() {
    local freezer
    freezer=$(v1_cgroup_of freezer $$) || skip 'needs the v1 freezer'
    [[ $(v1_cgroup_of freezer "$(daemon_pid n1)") == "$freezer" && -d /sys/fs/cgroup/unified ]] ||
        skip 'needs hybrid cgroups'
    ice=$freezer/${LAB##*/}
    mkdir "$ice"
    trap 'thaw; eventually rmdir "$ice"' EXIT
    gate started
    # shellcheck disable=SC2016
    echo 'echo $PPID $$ >pids; echo >started; exec sleep 300' >sleeper
    job=$(submit -w n1 -c2 -o out --no-requeue --wrap "${1:-exec} sh sleeper; srun echo next >next")
    await_gate started
    read -r shepherd script <pids
    eventually expect sleep cat "/proc/$script/comm"
    echo "$script" >"$ice/cgroup.procs"
    echo FROZEN >"$ice/freezer.state"
    eventually expect FROZEN cat "$ice/freezer.state"
}
thaw() { echo THAWED >"$ice/freezer.state"; }

test_an_unkillable_process_holds_only_its_own_share() {
    needs_root
    # shellcheck disable=SC2016
    lines '#!/bin/sh' 'echo looked at job $SLURM_JOB_ID' >"$LAB/unkillable"
    chmod +x "$LAB/unkillable"
    unkillable_stage
    scancel "$job"
    await_end "$job"
    eventually expect_match "UnkillableStepProgram printed: looked at job $job" why n1
    expect '' squeue -h
    expect CANCELLED field "$job" JobState
    expect_match "SIGKILL did not end sleep \(pid $script, state D" why "$job"
    expect_match "Job $job has ended, but .*sleep \(pid $script" scontrol show node n1
    sbatch -Q --wait -w n1 -c2 --wrap true

    local whole
    whole=$(submit -w n1 -c4 --wrap true)
    crash controller
    revive
    crash n1
    revive
    eventually sbatch -Q --wait -w n1 --time=1 --wrap true
    expect PENDING field "$whole" JobState
    thaw
    await_end "$whole"
    expect 'COMPLETED|0:0' outcome "$whole"
    expect_match 'what they held is free' why "$job"
    eventually test ! -e "/proc/$script"
}

test_so_does_one_whose_shepherd_is_dead() {
    needs_root
    unkillable_stage
    kill -KILL "$shepherd"
    await_end "$job"
    expect NODE_FAIL field "$job" JobState
    expect_match "shepherd died.*SIGKILL did not end sleep \(pid $script" why "$job"
    expect 2/2/0/4 sinfo -h -n n1 -o %C
    thaw
    eventually expect 0/4/0/4 sinfo -h -n n1 -o %C
}

test_an_unkillable_task_ends_its_step_and_is_named() {
    needs_root
    unkillable_stage srun
    scancel "$job.0"
    await_end "$job"
    expect next cat next
    expect_match "srun: error: n1: SIGKILL did not end sleep \(pid $script" cat out
    expect_match "step 0 \(sh\) ended CANCELLED: n1: SIGKILL did not end sleep" why "$job"
    thaw
    eventually expect 0/4/0/4 sinfo -h -n n1 -o %C
}

test_a_fault_of_the_node_drains_it_and_moves_the_job() {
    needs_root
    local root job
    root=$(jobs_cgroup memory n1) || skip 'needs a memory cgroup'
    job=$(submit -H --wrap true)
    # A leftover cgroup is replaced, unless something is mounted on it.
    mount --mkdir -t tmpfs -o ro tmpfs "$root/job$job.0"
    scontrol release "$job"
    await_end "$job"
    umount "$root/job$job.0"
    rmdir "$root/job$job.0"
    expect_match "ended COMPLETED.*requeued: n1: .*$root/job$job.0: (File exists|Device or resource busy).*started on n2" why "$job"
    expect_match "n1 is drained.*Why: .*$root/job$job.0: (File exists|Device or resource busy)" why n1
    scontrol update NodeName=n1 State=RESUME
}

test_a_user_can_neither_spoil_nor_grow_the_script() {
    needs_root
    local job
    gate input
    job=$(as ada sbatch --parsable -w n1 -i input -o out --wrap true)
    eventually test -e out
    local script=$CLUSTER/nodes/n1/spool/job$job.0/slurm_script
    refused 1 'not permitted' as ada chmod u+w "$script"
    refused 1 'Permission denied' as ada truncate -s 1M "$script"
    refused 1 'Permission denied' as bob cat "$script"
    expect_match true as ada cat "$script"
    chown ada "$script" # As on a spool without ACLs, where spoiling it fails only the job.
    as ada chmod 0 "$script"
    : >input
    await_end "$job"
    expect_match 'ended FAILED.*slurm_script: Permission denied' why "$job"
    expect idle sinfo -h -n n1 -o %T
}

test_lost_cpus_are_scheduled_round() {
    needs_root
    (($(nproc) >= 2)) || skip 'needs two CPUs'
    local root all last job
    root=$(jobs_cgroup cpuset n2) || skip 'needs a cpuset'
    all=$(<"$root/cpuset.cpus")
    last=$(taskset -cp $$ | grep -oE '[0-9]+$')
    # The emulated node has four CPUs, so only the first few of the machine's matter.
    ((last < 4)) || last=3
    echo "$last" >"$root/cpuset.cpus"
    job=$(submit -w n2 --no-requeue -o out --wrap 'grep Cpus_allowed_list /proc/self/status')
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    expect "Cpus_allowed_list: $last" xargs -a out
    expect_match 'CPUEfctv=[12] .*Note=CPUs 0[-,0-9]* are outside its cpuset' scontrol show node n2
    echo "$all" >"$root/cpuset.cpus"
    eventually expect_match CPUEfctv=4 scontrol show node n2
}

test_a_job_at_its_limit_is_told_the_limit_peak_and_victim() {
    needs_root
    jobs_cgroup memory n1 >/dev/null || skip 'needs a memory cgroup'
    local job next victim=''
    job=$(submit --mem=50 --wrap "$HOG; exit 0")
    next=$(submit -d "afterok:$job" --wrap true)
    await_end "$job"
    expect OUT_OF_MEMORY field "$job" JobState
    expect DependencyNeverSatisfied field "$next" Reason
    # The kernel logs only so many kills in a row.
    if dmesg | tail -n 9 | grep -q "^.*oom-kill:.*/job$job\.0.*task=dd"; then victim=', of dd \(pid [0-9]+\)'; fi
    expect_match "exceeded its memory limit of 50M with a peak of (49|5[0-9])M: 1 oom_kill event$victim" why "$job"
}

test_an_oom_kill_counts_wherever_it_happens() {
    needs_root
    jobs_cgroup memory n2 >/dev/null || skip 'needs a memory cgroup'
    local job next
    job=$(submit -N2 --mem=50 --wrap "srun -N1 -n1 -w n2 $HOG; exit 0")
    next=$(submit -d "afterok:$job" --wrap true)
    await_end "$job"
    expect_match 'ended OUT_OF_MEMORY.*Cause: n2: step .* exceeded its memory limit of 50M' why "$job"
    expect DependencyNeverSatisfied field "$next" Reason

    refused 1 oom_kill srun --mem=50 sh -c "printenv SLURM_JOB_ID >id; $HOG; exit 0"
    await_end "$(<id)"
    expect_match 'ended OUT_OF_MEMORY.*Cause: .* exceeded its memory limit of 50M' why "$(<id)"
}

test_a_node_out_of_memory_is_not_the_jobs_fault() {
    needs_root
    local root job file
    root=$(jobs_cgroup memory n2) || skip 'needs a memory cgroup'
    for file in memory.limit_in_bytes memory.memsw.limit_in_bytes memory.max; do
        [[ ! -e $root/$file ]] || echo 60M >"$root/$file"
    done
    [[ ! -e $root/memory.swap.max ]] || echo 0 >"$root/memory.swap.max"
    job=$(submit -w n2 --mem=1000 --wrap "$HOG")
    await_end "$job"
    scontrol reconfigure
    expect OUT_OF_MEMORY field "$job" JobState
    expect_match 'its node ran out of memory, while within its own limit of 1000M' why "$job"
}

test_a_reboot_is_the_cause() {
    needs_root
    local job
    gate started
    # shellcheck disable=SC2016
    job=$(submit -w n2 --no-requeue --wrap 'echo $PPID $$ >pids; echo >started; exec sleep 300')
    await_gate started
    crash n2
    xargs kill -KILL <pids
    boot_id_renew
    revive
    await_end "$job"
    boot_id_restore
    expect NODE_FAIL field "$job" JobState
    expect_match 'node n2 was rebooted' why "$job"
    expect_match 'State=IDLE .*Note=It was rebooted' scontrol show node n2
}

# Gives this file's private /sys a memory controller with no errors yet.
edac_stage() {
    local system=/sys/devices/system part
    mkdir system
    for part in "$system"/*/; do
        [[ $part == */edac/ ]] || mount --rbind --mkdir "$part" "system/${part#"$system"}"
    done
    mkdir -p system/edac/mc/mc0
    echo 0 | tee system/edac/mc/mc0/{ce,ue}_count >/dev/null
    mount --rbind system $system
    trap 'umount --lazy /sys/devices/system; umount --lazy --quiet system/*/ || true' EXIT
}

test_faulty_memory_is_the_cause() {
    needs_root
    edac_stage
    local job
    # shellcheck disable=SC2016
    job=$(submit -w n1 --no-requeue --wrap 'echo 1 >system/edac/mc/mc0/ue_count; ulimit -c 0; kill -BUS $$')
    await_end "$job"
    expect NODE_FAIL field "$job" JobState
    expect_match 'SIGBUS after an uncorrected memory error \(EDAC\)' why "$job"
    expect_match '^drained Faulty memory: EDAC' sinfo -h -n n1 -o '%T %E'
    echo 0 >system/edac/mc/mc0/ue_count
    scontrol update NodeName=n1,n2 State=UNDRAIN
}
