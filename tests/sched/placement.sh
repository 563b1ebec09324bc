# Where jobs run, and what is said of those that cannot.

config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
KillWait=1
NodeName=n[1-2] Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=4000 Features=fast,ssd
NodeName=n[3-4] Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=8000 Features=big Weight=5
NodeName=t1 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=4000
PartitionName=main Nodes=n[1-4] Default=YES
PartitionName=threads Nodes=t1
PartitionName=limited Nodes=n[1-4] MaxNodes=2 MaxMemPerCPU=500
PartitionName=capped Nodes=n1 MaxCPUsPerNode=4
END
}

where() { squeue -h -j "$(occupy "$@")" -o '%N %C'; }

# layout OPTION...: the nodes, CPUs and tasks that a job's script is told of.
layout() {
    # shellcheck disable=SC2016
    sbatch -Q --wait -o out "$@" \
        --wrap 'echo $SLURM_JOB_NODELIST $SLURM_JOB_CPUS_PER_NODE $SLURM_TASKS_PER_NODE' && cat out
}

# waits_for BLOCKER OPTION...: such a job pends until the blocker is cancelled, and then runs.
waits_for() {
    local job
    job=$(submit "${@:2}" --wrap true)
    expect 'PENDING Resources' squeue -h -j "$job" -o '%T %r'
    scancel "$1"
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
}

test_features_lists_and_memory_choose_nodes() {
    expect 'n[1-2] 2' where -C 'fast&ssd' -N2
    expect 'n4 1' where -C big -x n3
    expect 'n3 1' where --mem=6000 -x n4
    expect 'n[3-4] 2' where -C '[fast|big]' -N2 -x n1
    expect 'n3 1' where --prefer=big -x n4
}

test_lighter_nodes_fill_first() {
    expect 'n1 8' where -c8
    expect 'n2 8' where -c8
    expect 'n3 8' where -c8
}

test_tasks_are_laid_out() {
    expect 'n[1-2] 8,2 8,2' layout -n10
    expect 'n[1-2] 8(x2) 5(x2)' layout -n10 --exclusive
    expect 'n[1-3] 6(x3) 2(x3)' layout -N3 --ntasks-per-node=2 -c3
    expect 'n[1-2] 1(x2) 10(x2)' layout -N2 -n20 --overcommit
    expect 'n[1-4] 1(x4) 1(x4)' layout -N2-9
    expect 'n1 1 1' layout --sockets-per-node=2
    expect 't1 4 1' layout -p threads -c2 --threads-per-core=1
    expect 't1 4 3' layout -p threads -n3
    expect 't1 6 3' layout -p threads -n3 --ntasks-per-core=1
}

test_memory_over_the_limit_brings_more_cpus() {
    expect 'n1 3' where -p limited -w n1 --mem-per-cpu=1200
}

test_a_job_waits_for_cpus_or_memory() {
    waits_for "$(occupy -w n1 --exclusive)" -w n1
    waits_for "$(occupy -w n2)" -w n2 --exclusive
    waits_for "$(occupy -w n3 --mem=5000)" -w n3 --mem=4000
}

test_a_partitions_jobs_share_its_cpu_limit() {
    local first
    first=$(occupy -p capped -c3)
    expect 'n1 2' where -w n1 -c2
    waits_for "$first" -p capped -c2
}

test_the_cpu_limit_holds_as_partitions_come_and_go() {
    local first
    scontrol create PartitionName=brief Nodes=n2
    scontrol create PartitionName=late Nodes=n2 MaxCPUsPerNode=4
    first=$(occupy -p late -c3)
    scontrol delete PartitionName=brief
    waits_for "$first" -p late -c2
    scontrol delete PartitionName=late
}

test_a_node_can_be_kept_for_one_user() {
    needs_root
    local kept
    kept=$(as ada sbatch --parsable -o /dev/null -w n1 --exclusive=user --wrap 'exec sleep 300')
    await_start "$kept"
    as ada sbatch -Q --wait -o /dev/null -w n1 --wrap true
    waits_for "$kept" -w n1
}

test_a_refusal_says_what_would_fit() {
    local config='Requested node configuration is not available'
    refused 1 "asks for 9 CPUs on a node; the most in partition main is 8.*$config" sbatch -c9 --wrap true
    refused 1 "asks for 1T of memory.* is 8000M.*$config" sbatch --mem=1T --wrap true
    refused 1 "node t1, which is not in partition main.*$config" sbatch -w t1 --wrap true
    refused 1 "'slow'.*Invalid feature specification" sbatch -C slow --wrap true
    refused 1 'n9.*Invalid node name specified' sbatch -x n9 --wrap true
    expect '' squeue -h
}

test_a_job_over_a_limit_waits_for_it_to_change() {
    local job
    job=$(submit -p limited -N3 --wrap true)
    expect PartitionNodeLimit squeue -h -j "$job" -o %r
    scontrol update PartitionName=limited MaxNodes=3
    await_end "$job"
    scontrol update PartitionName=limited MaxNodes=2
    expect 'COMPLETED|0:0' outcome "$job"
}
