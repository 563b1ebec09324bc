# Accounts, users and qualities of service: sacctmgr, and what they mean for a submission.

config() {
    cat <<'END'
ClusterName=test
AccountingStorageEnforce=associations,qos
EnforcePartLimits=ANY
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
PartitionName=owners Nodes=n1 AllowAccounts=owner
PartitionName=gold Nodes=n1 AllowQos=gold
PartitionName=club Nodes=n1 AllowGroups=bob
PartitionName=far Nodes=n1 AllocNodes=elsewhere[1-2]
END
}

show() { sacctmgr -nP show "$@"; }
charged() { squeue -h -j "$(as ada sbatch --parsable --hold "$@" --wrap true)" -o '%a %q'; }

test_limits_are_inherited_and_cleared() {
    manage add account science Fairshare=40 MaxJobs=5 MaxTRES=cpu=8,node=2 GrpJobs=9
    manage add account physics Parent=science MaxTRES=cpu=4 MaxWall=2-12:00:00
    local format=format=parentname,share,maxjobs,grpjobs,maxtres,maxwall
    expect 'science|1|5||cpu=4,node=2|2-12:00:00' show assoc account=physics $format
    manage modify account physics set MaxTRES=cpu=-1 MaxWall=-1 MaxJobs=0
    expect 'science|1|0||cpu=8,node=2|' show assoc account=physics $format
    refused 1 'beneath itself' manage modify account science set Parent=physics
    refused 1 'still has account physics' manage delete account science
    manage delete account science,physics
}

test_a_refused_command_changes_nothing() {
    refused 1 'no account "missing"' manage add user ada Account=root,missing
    refused 1 '"Colour" is not a key' manage add account paint Colour=red
    refused 1 '"wckey" is not supported' manage add wckey x
    expect_match 'Changes Discarded' sacctmgr add account maybe <<<n
    expect root show user format=user
    expect root show account format=account
}

test_jobs_are_charged_to_an_association() {
    needs_root
    manage add qos gold,other
    manage add account owner,guest QOS+=gold
    manage add account student Parent=owner
    manage add user ada Account=guest,student
    expect 'guest normal' charged
    expect 'student gold' charged -A Student -q gold -p owners
    refused 1 'only: guest, student.*Invalid account' as ada sbatch -A owner --wrap true
    refused 1 'only: gold,normal.*Invalid qos' as ada sbatch -q other --wrap true
    refused 1 'did you mean student' as ada sbatch -A studnet --wrap true
    refused 1 'Invalid account' as bob sbatch --wrap true
    refused 1 'allows only the accounts owner.*Invalid account' as ada sbatch -p owners --wrap true
    refused 1 'Invalid qos' as ada sbatch -p gold --wrap true
    refused 1 'group not permitted' as ada sbatch -p club --wrap true
    expect $'club bob all\nfar all elsewhere[1-2]' sinfo -h -p club,far -S R -o '%R %g %S'
    refused 1 'only from elsewhere' as ada sbatch -p far --wrap true
    expect student squeue -h -q gold -o %a
    refused 1 'still has jobs' manage delete user ada

    local job
    # shellcheck disable=SC2016
    job=$(as ada sbatch --parsable -H -o /dev/null -p gold,main --wrap 'test "$SLURM_JOB_QOS" = normal')
    refused 1 'Invalid qos' scontrol update job "$job" QOS=other
    manage modify user ada set QOS=gold
    scontrol release "$job"
    expect InvalidQOS field "$job" Reason
    manage modify user ada set QOS+=normal
    await_end "$job"
    expect 'main|guest|normal|COMPLETED' sacct -nXP -j "$job" -o partition,account,qos,state
}

test_the_registry_survives_a_crash_and_a_dump() {
    manage add qos long MaxWall=60 Flags=DenyOnLimit GraceTime=90 Preempt=normal
    manage add account lab Description='the lab: east' GrpTRES=mem=2G,gres/gpu:a100=2 QOS+=long
    manage add user nosuchuser Account=lab Partition=main AdminLevel=Operator
    manage add coordinator Account=lab Names=nosuchuser
    sacctmgr dump test file=before
    crash controller
    revive
    eventually sacctmgr dump test file=restored
    diff before restored
    manage delete account lab
    manage delete qos long
    expect '' show user nosuchuser
    manage load before
    sacctmgr dump test file=loaded
    # Loading puts a description in lower case.
    sed 's/Normal QOS default/normal qos default/' before | diff - loaded
}

test_a_dump_goes_through_a_link() {
    echo old >target
    ln -s target link
    sacctmgr dump test file=link
    expect target readlink link
    expect_match "Cluster - 'test'" cat target
    refused 1 'cannot write missing/dump: No such' sacctmgr dump test file=missing/dump
}

test_a_partition_is_created_with_its_rules_and_deleted() {
    needs_root
    scontrol create PartitionName=late Nodes=n1 DenyAccounts=root
    refused 1 'denies the accounts root' sbatch -p late --wrap true
    scontrol update PartitionName=late DenyAccounts=
    local job
    job=$(submit -H -p late --wrap true)
    refused 1 'still has jobs' scontrol delete PartitionName=late
    scancel "$job"
    scontrol delete PartitionName=late
    expect '' sinfo -h -p late
}
