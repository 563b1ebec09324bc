# How many tasks each node gets, when the request leaves that open.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_CPU_Memory \
        'NodeName=n[1-3] CPUs=4 RealMemory=4000' 'PartitionName=main Nodes=ALL Default=YES'
}

places() { await_release && "$@" printenv SLURMD_NODENAME | sort | xargs; }

test_tasks_per_node_is_a_ceiling() {
    expect 'n1 n1 n2 n2 n3' places srun -n5 --ntasks-per-node=2
    sbatch -W -o out -n5 --ntasks-per-node=2 --wrap 'srun printenv SLURMD_NODENAME'
    expect 'n1 n1 n2 n2 n3' words sort out
}

test_cpus_per_task_alone_fills_the_nodes() {
    expect 'n1 n1 n2 n2' places salloc -Q -N2 --exclusive srun -c2
    expect 'n1 n2' places salloc -Q -N2 --exclusive srun -c3
    expect 'n1 n2' places salloc -Q -N2 --exclusive -c2 srun
    expect 'n1 n1' places srun --exclusive -c2
}
