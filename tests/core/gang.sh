# PreemptMode=GANG: real jobs that take turns on a CPU.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 PreemptMode=GANG SchedulerTimeSlice=1 \
        'NodeName=n1 CPUs=1 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES OverSubscribe=FORCE:2'
}

states() { squeue -h -o %T | sort; }

# A pipe would not do, since a frozen process gives up its wait for the other end.
test_jobs_that_need_each_other_both_finish() {
    first=$(submit --wrap 'touch there; until [ -e back ]; do sleep 0.05; done')
    second=$(submit --wrap 'until [ -e there ]; do sleep 0.05; done; touch back')
    await_end "$first" "$second"
    expect 'COMPLETED|0:0' outcome "$first"
    expect 'COMPLETED|0:0' outcome "$second"
}

test_one_runs_at_a_time() {
    first=$(submit --wrap 'exec sleep 300')
    second=$(submit --wrap 'exec sleep 300')
    eventually expect 'RUNNING SUSPENDED' words states
    eventually expect_match 'awaits its turn' drover why "$first"
    eventually expect_match 'awaits its turn' drover why "$second"
}

test_srun_waits_for_its_turn() {
    await_start "$(submit --wrap 'exec sleep 300')"
    expect hello srun -Q echo hello
}
