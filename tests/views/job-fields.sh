# A job's request and its reason for waiting, in Slurm's spelling.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_CPU_Memory \
        'NodeName=n[1-3] CPUs=4 RealMemory=4000 Features=quick,new' \
        'PartitionName=hour Nodes=ALL Default=YES MaxTime=60' 'PartitionName=half Nodes=ALL MaxTime=30'
}

show() { squeue -h -t all -j "$1" -o "$2"; }

test_requests_are_shown_as_slurm_writes_them() {
    job=$(stay -H -w n2,n1,n1 -C quick,new --mail-type=ALL)
    expect 'n[1-2] quick&new' show "$job" '%n %f'
    expect 'n[1-2]' field "$job" ReqNodeList
    expect INVALID_DEPEND,BEGIN,END,FAIL,REQUEUE,STAGE_OUT field "$job" MailType
    expect_match 'SelectTypeParameters += CR_CPU_MEMORY' scontrol show config
}

test_order_of_mail_types() {
    job=$(stay -H --mail-type=TIME_LIMIT,TIME_LIMIT_50,END,INVALID_DEPEND,ARRAY_TASKS)
    expect ARRAY_TASKS,INVALID_DEPEND,END,TIME_LIMIT_50,TIME_LIMIT field "$job" MailType
}

test_an_unsettled_limit_is_the_first_partitions() {
    expect 30:00 show "$(stay -H -p half,hour)" %l
    expect 1:00:00 show "$(stay -H --deadline=now+20minutes)" %l
}

test_reasons_of_held_jobs() {
    job=$(stay)
    await_start "$job"
    scontrol requeuehold "$job"
    eventually expect 'PENDING job requeued in held state' show "$job" '%T %r'
    expect job_requeued_in_held_state field "$job" Reason
    job=$(stay -H)
    scancel "$job"
    expect 'CANCELLED JobHeldUser' show "$job" '%T %r'
}

test_reasons_while_a_node_is_drained() {
    scontrol update NodeName=n2 State=DRAIN Reason=test
    expect_match '^Nodes required for job are DOWN, .* partitions$' show "$(stay -N3)" %r
    expect ReqNodeNotAvail,_UnavailableNodes:n2 field "$(stay -w n2)" Reason
    scontrol update NodeName=n2 State=RESUME
}
