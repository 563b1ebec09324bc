# What the release is made to store, and how that is read back. None of it changes during an upgrade.
# shellcheck disable=SC2016

ada() { as ada timeout "$PATIENCE" "$@"; }

accounts_create() {
    manage add qos urgent Priority=50 MaxJobsPerUser=40 MaxWall=2-00:00:00 Flags=DenyOnLimit
    manage add account science Fairshare=40 Description=everything
    manage add account past,present Parent=science GrpTRES=cpu=500
    manage add user ada Account=present,past DefaultAccount=present QOS=normal,urgent MaxSubmitJobs=900
    manage add user bob Account=past AdminLevel=Operator
    manage modify user ada set WCKeys=maps,soil DefaultWCKey=soil
    manage add coordinator Account=past Names=ada
}

past_submit() { ada sbatch --parsable -A past -J past "$@"; }

# Only these jobs are charged to the account "past".
history_create() {
    local cancelled ended
    cancelled=$(past_submit --hold --wrap true)
    scancel "$cancelled"
    ended=("$(past_submit -N2 -c4 -q urgent --comment=kept --wrap 'srun sleep 1.1; srun -N1 -J second false')"
        "$(past_submit -a 7-9 --wrap 'exit $((SLURM_ARRAY_TASK_ID - 7))')"
        "$(past_submit --wckey=maps --wrap 'kill -KILL $$')")
    await_end "${ended[@]}"
    ended_job=${ended[0]} past_jobs=$cancelled$(printf ',%s' "${ended[@]}")
}

nodes_mark() {
    scontrol update NodeName=n2 State=DRAIN Reason='a loose cable'
    scontrol update NodeName=n2 State=RESUME
    scontrol update NodeName=absent State=DRAIN Reason='a bad fan'
    scontrol create reservation ReservationName=later StartTime=2090-01-01 Duration=60 Nodes=n1 Users=ada
    scontrol create reservation ReservationName=daily StartTime=2090-02-01T08:00 Duration=60 Nodes=n2 \
        Accounts=science Flags=DAILY
}

# These wait until the upgrade is over, and then show their scripts and environments.
waiting_jobs_create() {
    local script='echo "$SLURM_JOB_NAME $SLURM_ARRAY_TASK_ID $KEPT" >>waited'
    held_job=$(KEPT=one ada sbatch --parsable -J held --hold -t 30 -q urgent --wrap "$script")
    held_array=$(KEPT=two ada sbatch --parsable -J array -a 1-3%2 -d "afterok:$held_job" --wrap "$script")
    last_array=$(KEPT=three ada sbatch --parsable -J last -a 1-3 -d "aftercorr:$held_array" --wrap "$script")
    future_job=$(ada sbatch --parsable -J future --reservation later -t 10 --begin 2090-01-01 --wrap true)
}

records_create() {
    accounts_create
    history_create
    nodes_mark
    waiting_jobs_create
    records_show >records
}

records_show() {
    sacct -anXP -S 2020-01-01 -u ada -A past -o jobid
    sacct -DP -j "$past_jobs" \
        -o jobid,jobname,user,account,qos,wckey,comment,state,exitcode,submit,start,end,nodelist,alloctres,totalcpu,submitline
    squeue -n held,array,last,future -S i -o '%i|%j|%u|%a|%q|%r|%E|%l|%v|%V'
    scontrol write batch_script "$held_job" -
    sacctmgr -P show association format=account,user,parentname,share,qos,grptres,maxsubmit
    sacctmgr -P show account withcoord format=account,description,coordinators
    sacctmgr -P show user format=user,defaultaccount,defaultwckey,adminlevel
    sacctmgr -P show qos format=name,priority,maxjobspu,maxwall,flags
    sacctmgr -P show event All_Time format=nodename,start,end,state,reason,user
    sshare -aP -A past -o account,user,rawshares,rawusage
    sreport -nP -t seconds cluster AccountUtilizationByUser accounts=past start=2020-01-01 end=2089-01-01 \
        format=account,login,used
    sinfo -R -o '%N|%E|%u|%H'
    scontrol show reservation | grep -oE '\b(ReservationName|StartTime|EndTime|Nodes|Users|Accounts|Flags)=\S+'
}

# records_check: the commands show what the release's did.
records_check() {
    records_show >records.now
    diff records records.now
}

# Jobs that the release queued run as they were submitted, and its history still settles a dependency.
waiting_jobs_finish() {
    scontrol release "$held_job"
    await_end "$last_array"
    expect "$(lines 'array '{1,2,3}' two' 'held  one' 'last '{1,2,3}' three')" sort waited
    ada sbatch -W -d "afternotok:$ended_job" --wrap true
    scancel "$future_job"
}
