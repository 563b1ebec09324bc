# --json, as jq reads it.
# shellcheck disable=SC2016

config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
KillWait=1
Licenses=matlab:3
NodeName=n[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=4000 Features=fast,ssd
NodeName=n3 CPUs=4 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=n3 MaxTime=30
END
}

# pick FILTER COMMAND...: what the filter makes of the command's JSON.
pick() {
    local document
    document=$("${@:2}" --json) && jq -c "$1" <<<"$document"
}

test_an_empty_queue_is_a_whole_document() {
    expect '[[],[],"test","26"]' pick '[.jobs, .errors, .meta.slurm.cluster, .meta.slurm.version.major]' squeue
    expect '[]' pick .reservations scontrol show reservation
    expect '[]' pick .steps scontrol show step
}

test_a_waiting_job() {
    local job
    job=$(submit -H -a 1-9%2 -t 1:30:00 --mem 1537 -o %j.log --mail-type END,FAIL --wrap true)
    expect "[$job,[\"PENDING\"],\"JobHeldUser\",true,\"1-9\",2,false,90,1537,false,null,\"\",\"\",0,[\"END\",\"FAIL\"]]" pick '.jobs[] |
        [.job_id, .job_state, .state_reason, .hold, .array_task_string, .array_max_tasks.number, .array_task_id.set,
         .time_limit.number, .memory_per_node.number, .memory_per_cpu.set, .job_resources, .comment,
         .scheduled_nodes, .start_time.number, .mail_type]' squeue
    expect "$(pick .jobs squeue)" pick .jobs scontrol show job "$job"
    expect 1537 pick '.jobs[].tres.requested[] | select(.type == "mem").count' sacct -j "$job" --units=G
    expect '[]' pick .jobs squeue -t running
}

test_a_running_job_has_its_cores() {
    local job
    job=$(submit -w n1 -c4 -o %j.log --wrap 'exec sleep 300')
    await_start "$job"
    expect '["n1",4,4,2,true]' pick '.jobs[] | [(.job_resources.nodes.allocation[] | .name, .cpus.count,
        ([.sockets[].cores[].status[]] | length, (map(select(. == "ALLOCATED")) | length))), .time_limit.infinite]' \
        scontrol show job "$job"
    expect "[\"$PWD/%j.log\",\"$PWD/$job.log\"]" pick '.jobs[] | [.standard_output, .stdout_expanded]' squeue
    expect "\"$job.batch\"" pick '.steps[].id' squeue -s
    expect '[["MIXED"],4,4,400,["fast","ssd"]]' \
        pick '.nodes[] | [.state, .alloc_cpus, .alloc_idle_cpus, .alloc_memory, .features]' scontrol show node n1
    expect '[["n1"],4,8]' pick '.sinfo[] | select(.node.state == ["MIXED"]) | [.nodes.nodes, .cpus.allocated, .cpus.total]' sinfo
}

test_history_has_steps_and_exit_codes() {
    local job
    job=$(submit --mem 1536 --wrap 'srun sh -c "kill -9 \$\$"; exit 3')
    await_end "$job"
    expect '[["FAILED"],["ERROR"],3,1536,true]' pick '.jobs[] | [.state.current, .exit_code.status,
        .exit_code.return_code.number, (.tres.allocated[] | select(.type == "mem").count), .time.end >= .time.start]' sacct -j "$job"
    expect "[\"$job.batch\",\"\",\"$job.0\",\"KILL\"]" pick '[.jobs[].steps[] | .step.id, .exit_code.signal.name]' sacct -j "$job"
    expect '[]' pick '.jobs[].steps' sacct -X -j "$job"
}

test_any_name_stays_text() {
    local job name=$'a"\\\n\e[2J\xc2\x9b é'
    job=$(submit -H -J "$name" --comment $'\xff\xe2\x82' --wrap true)
    squeue --json >queue
    expect "$name" jq -r '.jobs[].name' queue
    expect '[65533,65533,65533]' pick '.jobs[].comment.job | explode' sacct -j "$job"
    expect 0 eval "tr -cd '\033\233\377' <queue | wc -c"
}

test_a_listing_of_many_blocks() {
    for _ in {1..60}; do submit -H --wrap true; done >ids
    expect 60 pick '.jobs | length' squeue
    expect 60 pick '.jobs | length' sacct -j "$(paste -sd, ids)"
}

test_partitions_licences_and_reservations() {
    expect '[["main",true,0,"",3],["short",false,30,"",1]]' pick '[.partitions[] |
        [.name, .maximums.time.infinite, .maximums.time.number, .accounts.allowed, .nodes.total]]' scontrol show partition
    expect '[["main",3,4000,8000],["short",1,8000,8000]]' pick '.sinfo | group_by(.partition.name) |
        map([.[0].partition.name, (map(.nodes.total) | add), (map(.memory.minimum) | min, max)])' sinfo
    expect '["matlab",3]' pick '.licenses[] | [.LicenseName, .Free]' scontrol show licenses
    scontrol create ReservationName=r StartTime=tomorrow Duration=60 Nodes=n3 Users="$(id -un)" Flags=MAINT
    expect '["n3",3600,["MAINT","SPEC_NODES"]]' \
        pick '.reservations[] | [.node_list, .end_time.number - .start_time.number, .flags]' sinfo -T
    scontrol delete ReservationName=r
}

test_figures_and_shares() {
    submit -H --wrap true
    expect 1 pick .statistics.jobs_pending sdiag
    expect "[true,\"$(id -un)\"]" pick '.statistics |
        [any(.rpcs_by_message_type[]; .message_type == "REQUEST_SUBMIT" and .count > 0), .rpcs_by_user[0].user]' sdiag
    expect '["root",["ASSOCIATION"]]' pick '.shares.shares[0] | [.name, .type]' sshare
}

test_ping() {
    expect '[["UP",true,"primary",true,true]]' \
        pick '[.pings[] | [.pinged, .responding, .mode, .primary, .latency > 0]]' scontrol ping
    local status=0
    DROVER_RUN_DIR=$PWD scontrol --json ping >down || status=$?
    expect '[1,"DOWN",false,1]' jq -c "[$status, (.pings[] | .pinged, .responding), (.errors | length)]" down
}

test_accounts_users_and_associations() {
    sacctmgr -iQ add account physics,biology Organization=science GrpTRES=cpu=8,gres/gpu=2 MaxWall=2:00:00
    sacctmgr -iQ add user carl Account=physics,biology DefaultAccount=physics MaxJobs=3 Fairshare=5
    sacctmgr -iQ add coordinator Account=physics Names=carl
    expect '[["carl","physics",["None"],["biology","physics"],["physics"]]]' pick '[.users[] |
        [.name, .default.account, .administrator_level, ([.associations[].account] | sort), [.coordinators[].name]]]' \
        sacctmgr show user carl withassoc withcoord
    expect '[["science",["","carl"]]]' pick '[.accounts[] | [.organization, [.associations[].user]]]' \
        sacctmgr show account physics withassoc
    expect '[["","root",false,1,true,120,[["cpu","",1,8],["gres","gpu",null,2]]],["carl","",true,5,false,120,[]]]' \
        pick '[.associations[] | [.user, .parent_account, .is_default, .shares_raw,
            (.max | .jobs.active.infinite, .jobs.per.wall_clock.number, [.tres.total[] | [.type, .name, .id, .count]])]]' \
        sacctmgr show association account=physics
    expect "$(lines 'Cluster|Account|User|Partition' 'test|physics|carl|')" \
        sacctmgr -P show association user=carl onlydefaults wolimits
    expect '["physics"]' pick '[.associations[].account]' sacctmgr show association user=carl onlydefaults
    expect '[]' pick .users sacctmgr show user nobody-at-all
    expect '["test","root"]' pick '.clusters[] | [.name, .associations.root.account]' sacctmgr show cluster
    expect '{"type":"cpu","name":"","id":1}' pick '.TRES[0]' sacctmgr show tres
}

test_qos() {
    sacctmgr -iQ add qos study Priority=100 Flags=OverPartQOS,DenyOnLimit GrpJobs=60 MaxJobsPU=10 MaxSubmitPU=20 \
        MaxTRESPU=mem=64G MaxWall=8:00:00 UsageFactor=0.5 Preempt=normal
    expect '[100,["DENY_LIMIT","OVERRIDE_PARTITION_QOS"],0.5,true,["normal"],["DISABLED"],60,10,20,65536,480]' pick '.qos[] |
        [.priority.number, .flags, .usage_factor.number, .usage_threshold.infinite, .preempt.list, .preempt.mode,
         (.limits.max | .active_jobs.count.number, .jobs.active_jobs.per.user.number, .jobs.per.user.number,
          .tres.per.user[].count, .wall_clock.per.job.number)]' sacctmgr show qos study
}

test_a_failure_is_still_a_document() {
    local status=0
    scontrol --json show job 99999 >failed || status=$?
    expect '[1,[],1]' jq -c "[$status, .jobs, (.errors | length)]" failed
    refused 1 'not supported for hold' scontrol --json hold 1
    refused 1 'not supported for add' sacctmgr --json -i add account unwanted
    refused 1 'versions' squeue --json=v0.0.38
    expect_match 'data_parser/v0.0.41' squeue --json=v0.0.41
}
