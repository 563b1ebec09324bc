# Every request, made by every role. The owner, her jobs and her partition are all named "secret".

config() {
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=10
PriorityType=priority/multifactor
PrivateData=accounts,jobs,nodes,partitions,reservations,usage,users
NodeName=n1 CPUs=64 RealMemory=1000
PartitionName=secret Nodes=n1 Default=YES
END
}

# "sees" is a reply that tells of the owner's things, and "ok" one that does not.
# A capitalised value stands for a new job of the owner's in that state.
rights() {
    cat <<'END'
#other owner coord. oper. admin root  request
ok     ok    ok     ok    ok    ok    ping
ok     ok    ok     ok    ok    ok    config_query
ok     ok    ok     ok    ok    ok    nodes_wait
ok     ok    ok     ok    ok    ok    diagnostics_query
ok     ok    ok     ok    ok    ok    subscribe
INVALID_JOB ok ok   ok    ok    ok    job_wait .job_id=@ENDED
ok     ok    ok     ok    ok    ok    submit .token=16 .payload.script=1 .spec.terms.hold=BY_USER .spec.details.work_dir=/
INVALID_JOB sees sees sees sees  sees  queue_query .filter.jobs.id=@HELD
ok     sees  sees   sees  sees  sees  priority_query .filter.jobs.id=@WAITING
ok     sees  ok     sees  sees  sees  history_query .filter.jobs.id=@HELD
ok     sees  sees   sees  sees  sees  account_query .selector.subject=ASSOCIATION
ok     sees  sees   sees  sees  sees  standing_query
no     no    no     sees  sees  sees  cluster_query
no     no    no     ok    ok    ok    outage_query
no     no    no     ok    ok    ok    maintenance_query
no     no    no     ok    ok    ok    resize_query
ok     ok    ok     sees  sees  sees  transaction_query
no     sees  no     no    sees  sees  script_query .job.id=@HELD
no     sees  no     no    sees  sees  attend .job_id=@HELD .only_watch=1
no     ok    no     no    ok    ok    job_finish .job_id=@ALLOCATED
no     sees  no     no    no    no    step_create .job.id=@ALLOCATED .token=16 .payload .shape.tasks=1
no     ok    ok     ok    ok    ok    job_action .kind=CANCEL .filter.jobs.id=@HELD
no     ok    ok     ok    ok    ok    job_action .kind=HOLD .filter.jobs.id=@WAITING
no     ok    ok     ok    ok    ok    job_action .kind=USER_HOLD .filter.jobs.id=@WAITING
no     ok    ok     ok    ok    ok    job_action .kind=RELEASE .filter.jobs.id=@HELD
no     ok    ok     ok    ok    ok    job_action .kind=UPDATE .filter.jobs.id=@HELD .update.fields=terms.name .update.spec.terms.name=x
no     ok    ok     ok    ok    ok    job_action .kind=SIGNAL .filter.jobs.id=@RUNNING .signal=18
no     ok    ok     ok    ok    ok    job_action .kind=NOTIFY .filter.jobs.id=@RUNNING .notice=x
no     ok    ok     ok    ok    ok    job_action .kind=REQUEUE .filter.jobs.id=@RUNNING
no     ok    ok     ok    ok    ok    job_action .kind=REQUEUE_HOLD .filter.jobs.id=@RUNNING
no     no    no     ok    ok    ok    job_action .kind=TOP .filter.jobs.id=@WAITING
no     no    no     ok    ok    ok    job_action .kind=SUSPEND .filter.jobs.id=@RUNNING
no     no    no     ok    ok    ok    job_action .kind=RESUME .filter.jobs.id=@SUSPENDED
no     no    sees   sees  sees  sees  account_change .rehearse=1 .edits.verb=MODIFY .edits.selector.subject=USER .edits.selector.where.key=name .edits.selector.where.value=secret .edits.set.key=MaxJobs .edits.set.value=3
no     no    no     ok    ok    ok    reservation_update .name=r .settings.key=Comment .settings.value=x
no     no    no     no    ok    ok    node_update .nodes=n1 .set_comment=1
no     no    no     no    ok    ok    partition_update .name=secret .settings.key=MaxTime .settings.value=UNLIMITED
no     no    no     no    ok    ok    diagnostics_reset
no     no    no     no    ok    ok    reconfigure
no     no    no     no    ok    ok    takeover
no     no    no     no    ok    ok    recover
no     no    no     no    BAD_INPUT BAD_INPUT  backup
END
}

ROLES=(4301 4302 4303 4304 4305 0)

people_add() {
    local user uid=${ROLES[0]}
    for user in other secret coordinator operator1 admin1; do
        echo "$user:*:$uid:$uid::/:/bin/sh" >>"$LAB/etc/passwd"
        echo "$user:x:$((uid++)):" >>"$LAB/etc/group"
    done
    sacctmgr -iQ add account lab,elsewhere
    sacctmgr -iQ add user secret Account=lab
    sacctmgr -iQ add user other,coordinator,operator1,admin1 Account=elsewhere
    sacctmgr -iQ add coordinator Account=lab Names=coordinator
    sacctmgr -iQ modify user operator1 set AdminLevel=Operator
    sacctmgr -iQ modify user admin1 set AdminLevel=Admin
    scontrol create reservation ReservationName=r StartTime=now+9days Duration=1 Users=root Nodes=n1
}

job_make() {
    local job options=(--parsable -J secret -t 5 -o /dev/null --wrap 'exec sleep 600 # secret')
    case $1 in
    HELD) job=$(as secret sbatch "${options[@]}" -H) ;;
    WAITING) job=$(as secret sbatch "${options[@]}" --exclusive) ;;
    ALLOCATED)
        [[ -p granted ]] || gate granted
        as secret salloc -K -t 5 sh -c 'printenv SLURM_JOB_ID >granted; exec sleep 600' &>/dev/null &
        job=$(timeout "$PATIENCE" cat granted)
        ;;
    *) job=$(as secret sbatch "${options[@]}") && await_start "$job" ;;
    esac
    [[ $1 != SUSPENDED ]] || scontrol suspend "$job"
    [[ $1 != ENDED ]] || { scancel "$job" && await_end "$job"; }
    echo "$job"
}

# row_try SOCKET REQUEST: each role's outcome. A job is made anew once a role may have changed it.
row_try() {
    local uid job='' state='' outcome
    [[ ! $2 =~ @([A-Z]+) ]] || state=${BASH_REMATCH[1]}
    for uid in "${ROLES[@]}"; do
        [[ ! $state || $job ]] || job=$(job_make "$state")
        # shellcheck disable=SC2086
        outcome=$(raw_request "$1" ask "$uid" ${2/@$state/$job})
        [[ $outcome == no || $2 == *_query* || $2 == job_wait* ]] || job=
        echo "$outcome"
    done
}

test_every_request_has_a_row() {
    local kind
    while read -r kind; do
        rights | grep -qE "  $kind( |$)" || fail "no row says who may ask for: $kind"
    done < <(raw_request)
    (($(raw_request | wc -l) > 30))
}

test_each_role_gets_what_its_row_says() {
    needs_root
    people_add
    job_make RUNNING # So that an exclusive job waits.
    local cells status=0 sockets=("$CLUSTER/run/controller.sock" "$CLUSTER/nodes/n1/run/agent.sock") row=0
    while read -ra cells; do
        # Rows go by turns straight to the controller and through an agent.
        expect "${cells[*]:0:6}" words row_try "${sockets[row++ % 2]}" "${cells[*]:6}" || status=1
        scancel -Q -u secret -t PENDING # They would hold up the next row's jobs.
    done < <(rights | grep -v '^#')
    return $status
}
