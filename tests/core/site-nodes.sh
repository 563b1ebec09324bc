# Keys of slurm.conf about nodes that only some sites use.
# shellcheck disable=SC2016

config() {
    lines 'SwitchName=left Nodes=n1' 'SwitchName=right Nodes=n[2-3]' 'SwitchName=top Switches=left,right' >"$LAB/topology.conf"
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 TopologyPlugin=topology/tree TopologyParam=TopoOptional \
        SchedulerParameters=pack_serial_at_end,disable_job_shrink SlurmctldParameters=user_resv_delete \
        'NodeName=DEFAULT CPUs=2 RealMemory=1000' 'NodeName=n[1-3]' "NodeName=later[1-2] Weight=2 State=${1-FUTURE}" \
        'PartitionName=main Nodes=ALL Default=YES'
}

holder() { submit -o /dev/null "$@" --wrap 'exec sleep 600'; }
# nodes_of OPTION...: where such a job starts.
nodes_of() {
    local job
    job=$(holder "$@")
    await_start "$job"
    field "$job" NodeList
}

test_serial_jobs_fill_the_last_nodes() {
    expect n3 nodes_of -n1
    expect n3 nodes_of -n1
    expect n2 nodes_of -n1
    expect n1 nodes_of -c2
}

test_the_tree_counts_only_for_a_job_that_asks() {
    expect 'n[1-2]' srun -Q -N2 -n2 sh -c '[ $SLURM_PROCID = 1 ] || echo $SLURM_JOB_NODELIST'
    queue_empty
    expect 'n[2-3]' nodes_of -N2 --switches=1
}

test_shrinking_can_be_turned_off() {
    job=$(holder -w 'n[1-2]')
    await_start "$job"
    refused 1 disable_job_shrink scontrol update job "$job" NodeList=n1
}

test_users_may_delete_their_reservations() {
    needs_root
    scontrol create reservation ReservationName=hers StartTime=now+1hour Duration=10 Users=ada Nodes=n1
    refused 1 'only operators' as bob scontrol delete reservation=hers
    as ada scontrol delete reservation=hers
}

test_a_future_node_is_hidden_until_it_is_wanted() {
    expect 'n[1-3]' sinfo -h -o %N
    expect 'later[1-2] future' sinfo -hF -t future -o '%N %T'
    expect_match State=FUTURE scontrol -F show node later1
    refused 1 'not found' scontrol show node later1
    one=$(submit -w later1 --wrap true) two=$(submit -w later2 --wrap true)
    expect PENDING field "$one" JobState
    expect_match 'later1 is future.*State=RESUME' drover why later1
    scontrol update NodeName=later1 State=RESUME
    await_end "$one"
    scontrol reconfigure
    expect 'later1,n[1-3]' sinfo -h -o %N
    expect PENDING field "$two" JobState

    config UNKNOWN >"$LAB/slurm.conf"
    crash controller
    revive
    await_end "$two"
    drover events >told &
    listener=$!
    trap 'kill "$listener"' EXIT
    eventually grep -q ready told
    config >"$LAB/slurm.conf"
    scontrol reconfigure
    expect 'n[1-3]' sinfo -h -o %N
    eventually grep -q 'node later2 FUTURE' told
}
