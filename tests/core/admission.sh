# Keys of slurm.conf that refuse or widen a submission.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_Core_Memory \
        SchedulerParameters=max_array_tasks=3 \
        'NodeName=n1 Sockets=2 CoresPerSocket=2 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES' \
        'PartitionName=users Nodes=n1 DisableRootJobs=YES'
}

test_submissions_that_a_site_refuses() {
    refused 1 'has 4 tasks, and may have 1 to 3' sbatch -a 1-4 --wrap true
    ((EUID != 0)) || refused 1 'keeps root out of partition users' sbatch -p users --wrap true
    config_apply JobSubmitPlugins=require_timelimit
    refused 1 'requires a time limit' sbatch --wrap true
    sbatch -Q --wait -t 1 --wrap true
}

test_a_wckey_must_be_the_users() {
    needs_root
    config_apply AccountingStorageEnforce=wckeys
    refused 1 'Invalid wckey specification' sbatch --wckey=maps --wrap true
    sacctmgr -iQ modify user root set WCKeys=maps,soil DefaultWCKey=soil
    job=$(submit -H --wrap true)
    expect '*soil' field "$job" WCKey
    refused 1 'only: maps,soil' scontrol update job "$job" WCKey=rock
    expect maps field "$(submit -H --wckey=maps --wrap true)" WCKey
}

test_a_job_may_try_every_partition() {
    config_apply JobSubmitPlugins=all_partitions 'PartitionName=more Nodes=n1' 'PartitionName=shut Nodes=n1 State=INACTIVE'
    expect_match '^main,(users,)?more$' field "$(submit -H --wrap true)" Partition
    expect more field "$(submit -H -p more --wrap true)" Partition
    queue_empty
}

test_an_unknown_preference_may_be_passed_over() {
    refused 1 'nowhere' sbatch --prefer=nowhere --wrap true
    config_apply SchedulerParameters=ignore_prefer_validation
    sbatch -Q --wait --prefer=nowhere --wrap true
}
