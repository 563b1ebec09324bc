# Changes to a job's size, nodes and place in the queue.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_CPU_Memory \
        SchedulerParameters=enable_user_top \
        'NodeName=n[1-3] CPUs=4 RealMemory=4000' 'PartitionName=main Nodes=ALL Default=YES'
}

show() { squeue -h -t all -j "$1" -o "$2"; }
places() { await_release && "$@" printenv SLURMD_NODENAME | sort | xargs; }

test_a_held_job_need_not_fit() {
    job=$(stay -H -c9)
    scontrol release "$job"
    expect BadConstraints show "$job" %r
    scontrol update job "$job" CPUsPerTask=1
    await_start "$job"
    refused 1 'Invalid feature' sbatch -H -C nosuch --wrap true
}

test_num_cpus_changes_while_pending() {
    job=$(stay -H)
    scontrol update job "$job" NumCPUs=3
    scontrol release "$job"
    await_start "$job"
    expect 3 show "$job" %C
    refused 1 'no longer pending' scontrol update job "$job" NumCPUs=2
}

test_node_list_redirects_a_pending_job() {
    job=$(stay -H)
    scontrol update job "$job" NodeList=n3
    scontrol release "$job"
    await_start "$job"
    expect n3 show "$job" %N
}

test_a_job_gives_up_nodes() {
    gate go
    job=$(submit -N3 --exclusive -o out --wrap 'read -r _ <go; srun -N2 printenv SLURMD_NODENAME')
    await_start "$job"
    refused 1 'Invalid node name' scontrol update job "$job" 'NodeList=n[2-3]'
    scontrol update job "$job" 'NodeList=n[1,3]'
    expect 'n[1,3] 2 8' show "$job" '%N %D %C'
    expect n2 places srun
    refused 1 'Invalid node name' scontrol update job "$job" 'NodeList=n[1-2]'
    crash controller
    revive
    open_gate go
    await_end "$job"
    expect 'n1 n3' words sort out
    expect 'COMPLETED|0:0' outcome "$job"
}

# top_check COMMAND...: the command puts the last of three waiting jobs first, and then the second.
top_check() {
    wall=$(stay -N3 --exclusive)
    for name in a b c; do
        jobs+=("$("$@" sbatch --parsable -N3 --exclusive -o /dev/null -J $name --wrap 'exec sleep 300')")
    done
    "$@" scontrol top "${jobs[2]},${jobs[1]}"
    scancel "$wall"
    await_start "${jobs[2]}"
    scancel "${jobs[2]}"
    await_start "${jobs[1]}"
    expect PENDING show "${jobs[0]}" %T
}

test_top() { top_check env; }

test_top_gains_a_user_nothing() {
    needs_root
    top_check as ada
    expect_match '^[0-9]' show "${jobs[2]}" %y
}
