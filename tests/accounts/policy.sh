# Limits, usage and priorities, as the commands show them.

config() {
    cat <<'END'
ClusterName=test
AccountingStorageEnforce=limits
EnforcePartLimits=ALL
DefMemPerCPU=10
PriorityWeightPartition=1000
PriorityWeightQOS=10000
PriorityWeightTRES=CPU=400
PriorityDecayHalfLife=0
NodeName=n[1-2] CPUs=2 RealMemory=1000
PartitionName=main Nodes=n[1-2] Default=YES MaxTime=60 MaxNodes=1
PartitionName=dear Nodes=n[1-2] PriorityJobFactor=4 TRESBillingWeights=CPU=1000
END
}

usage() { sshare -nPU -A "$1" -o rawusage; }
has_usage() { (($(usage "$1") > $2)); }

test_a_limit_blocks_refuses_and_is_lifted() {
    needs_root
    manage add account few MaxJobs=1 MaxSubmitJobs=2
    manage add user root Account=few
    local first second other
    first=$(submit -A few --wrap 'sleep 300')
    second=$(submit -A few --wrap true)
    await_start "$first"
    expect AssocMaxJobsLimit squeue -h -j "$second" -o %r
    refused 1 'account few has MaxSubmitJobs=2.*error: AssocMaxSubmitJobLimit' sbatch -A few --wrap true
    other=$(submit -H -A root --wrap true)
    refused 1 'accounting/QOS policy' scontrol update JobId="$other" Account=few
    manage modify account few set MaxJobs=2
    await_end "$second"
}

test_an_immediate_job_is_told_what_it_would_wait_for() {
    needs_root
    manage add account small MaxTRES=cpu=1
    manage add user root Account=small
    refused 1 'Unable to allocate resources: Job violates accounting/QOS policy' srun -I -A small -n2 true
    refused 1 'Unable to allocate resources: Job dependency problem' srun -I --begin=now+1hour true
}

test_a_qos_may_pass_the_limits_of_a_partition() {
    needs_root
    manage add qos free Flags=PartitionTimeLimit,PartitionMaxNodes,DenyOnLimit MaxWall=120
    refused 1 'time limit is invalid' sbatch -t 90 --wrap true
    refused 1 QOSMaxWallDurationPerJobLimit sbatch -q free -t 121 --wrap true
    local job
    job=$(submit -q free -t 90 -N2 --wrap true)
    await_end "$job"
    expect 'COMPLETED|01:30:00|2' sacct -nXP -j "$job" -o state,timelimit,nnodes
}

test_sprio_shows_each_partition() {
    needs_root
    manage add qos urgent Priority=7 MaxJobsPerUser=0
    local job
    job=$(submit -q urgent -p main,dear --nice=5 --wrap true)
    expect 'main 10345 250 10000 cpu=100 dear 11095 1000 10000 cpu=100' \
        words sprio -h -j "$job" -o '%r %Y %P %Q %T'
    scontrol update JobId="$job" SiteFactor=-95
    expect 11000 squeue -h -j "$job" -o %Q
    expect 'dear main' words sprio -h -j "$job" -S -P -o %r
    expect 'main dear' words sprio -h -j "$job" -S p -o %r
    expect 0.2500000 sprio -h -p main -j "$job" -o %p
    expect 'Weights 1 1000 10000 CPU=400' words sprio -hw
}

test_usage_survives_a_crash() {
    needs_root
    manage add account spender
    manage add user root Account=spender
    local job before
    job=$(submit -A spender -p dear --wrap 'sleep 300')
    eventually has_usage spender 0
    before=$(usage spender)
    crash controller
    revive
    eventually has_usage spender "$before"
    scancel "$job"
    await_end "$job"
    expect_match '^billing=1000,' sacct -nXP -j "$job" -o alloctres
    before=$(usage spender)
    crash controller
    revive
    eventually sshare
    expect "$before" usage spender
    manage modify account spender set RawUsage=0
    expect 0 usage spender
}

test_assoc_mgr_shows_what_is_used_of_each_limit() {
    needs_root
    manage add account lean GrpTRES=cpu=2 MaxJobs=9
    manage add user root Account=lean
    manage add qos slow MaxJobsAccruePerUser=1 MaxJobsPerAccount=0
    local wide first second
    manage add qos broad Flags=PartitionMaxNodes
    wide=$(submit -A lean -q broad -N2 --wrap 'sleep 300')
    await_start "$wide"
    expect_match 'Account=lean UserName= .*GrpJobs=N\(1\).* GrpTRES=cpu=2\(2\),mem=N\(20\).*MaxJobs=9\(1\)' \
        scontrol -o show assoc_mgr flags=assoc accounts=lean
    scontrol update JobId="$wide" NodeList=n1
    expect_match ' GrpTRES=cpu=2\(1\)' scontrol show assoc_mgr flags=assoc accounts=lean
    first=$(submit -q slow -A lean --wrap true)
    second=$(submit -q slow -A lean --wrap true)
    expect_match 'QOS=slow.* lean MaxJobsPA=0\(0\).* root\(0\) MaxJobsPU=N\(0\) MaxJobsAccruePU=1\(1\)' \
        scontrol -o show assoc_mgr flags=qos qos=slow
    expect_match 'AccrueTime=2' scontrol show job "$first"
    expect_match 'AccrueTime=Unknown' scontrol show job "$second"
    refused 1 'sacctmgr show user' scontrol show assoc_mgr flags=users
}
