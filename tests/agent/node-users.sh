# Nodes whose name service is down, hangs or knows less than the controller's.
# shellcheck disable=SC2016,SC2154

config() {
    cat <<'END'
ClusterName=test
DefMemPerCPU=100
NodeName=n[1-2] CPUs=8 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
END
}

# shown_to DAEMON FILE PATH: restarts the daemon, which alone then finds FILE at PATH.
shown_to() {
    crash "$1"
    crashed_command=(unshare --mount "${crashed_command[@]}")
    revive
    eventually daemon_lives "$1"
    eventually timeout 5 srun -w n1 true
    nsenter --mount --target "$(daemon_pid "$1")" mount --bind "$PWD/$2" "$3"
}

# mend DAEMON...: restarts each among the host's own files.
mend() {
    for daemon; do crash "$daemon" && revive; done
    eventually timeout 5 srun -N2 true
}

test_a_node_that_lacks_the_user_runs_their_jobs_steps_and_hooks() {
    needs_root
    lines '#!/bin/sh' "echo \$SLURM_JOB_USER >>$PWD/prologs" >prolog
    chmod +x prolog
    config_add "Prolog=$PWD/prolog"
    scontrol reconfigure
    grep -v '^ada:' /etc/passwd >passwd
    shown_to n1 passwd /etc/passwd
    as ada sbatch -Q --wait -w n1 -o 'out.%u' --export=NONE --wrap 'id -G; echo $HOME; '"$DROVER_BIN/srun /usr/bin/id -u"
    expect "4101 4200 $LAB/home/ada 4101" words cat out.ada
    expect ada tail -n 1 prologs
    mend n1
}

test_a_name_service_that_hangs_holds_up_no_job() {
    needs_root
    gate passwd
    shown_to n1 passwd /etc/passwd
    expect '4101 4200' as ada srun -w n1 id -G
    expect 4102 as bob srun -w n1 id -G
    mend n1
}

test_the_groups_of_both_hosts_count() {
    needs_root
    echo 'local:x:4300:ada' >group
    shown_to n1 group /etc/group
    expect '4101 4200 4300' as ada srun -w n1 id -G
    config_add LaunchParameters=disable_send_gids
    scontrol reconfigure
    eventually expect '4101 4300' as ada srun -w n1 id -G
    mend n1
}

test_a_controller_whose_name_service_hangs_still_launches() {
    needs_root
    local job
    job=$(as ada sbatch --parsable --hold -o out --wrap 'id -G')
    gate passwd
    shown_to controller passwd /etc/passwd
    scontrol release "$job"
    await_end "$job"
    expect '4101 4200' cat out
    mend controller
}

test_a_job_goes_round_a_node_that_cannot_launch_it() {
    needs_root
    config_add LaunchParameters=disable_send_gids
    scontrol reconfigure
    grep -v '^ada:' /etc/passwd >passwd
    shown_to n1 passwd /etc/passwd
    local job
    job=$(as ada sbatch --parsable --no-requeue --wrap true)
    await_end "$job"
    expect_match 'ended COMPLETED.*requeued: n1: this node has no user with uid 4101.*started on n2' drover why "$job"
    job=$(as ada sbatch --parsable -w n1 --wrap true)
    await_end "$job"
    expect_match 'ended FAILED.*n1: this node has no user' drover why "$job"
    eventually expect idle sinfo -h -o %T
    mend n1
}

test_jobs_go_round_a_node_that_lacks_a_mount() {
    needs_root
    mkdir -p empty mounted/work
    shown_to n1 empty "$PWD/mounted"
    local job
    job=$(cd mounted/work && submit --array=1-12 --wrap true)
    await_end "$job"
    expect COMPLETED eval "sacct -nXP -j $job -o state | sort -u"
    expect_match 'requeued: n1: cannot enter the working' drover why "${job}_1"
    mend n1
}

test_a_job_says_that_it_waits_for_the_name_service() {
    needs_root
    config_add LaunchParameters=disable_send_gids
    scontrol reconfigure
    gate passwd
    shown_to n1 passwd /etc/passwd
    local job
    job=$(as ada sbatch --parsable -w n1 --wrap true)
    eventually expect_match 'Cause: +n1: it has not begun: .*name service' drover why "$job"
    scancel "$job"
    await_end "$job"
    mend n1
}
