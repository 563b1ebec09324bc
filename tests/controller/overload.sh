# One user's flood slows only that user, straight to the controller and through an agent.

config() {
    cat <<'END'
ClusterName=test
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
END
}

# With 2,000 descriptors, a daemon allows each user 625 connections, of which 500 may wait.
cluster_start() {
    config >"$LAB/slurm.conf"
    prlimit --nofile=2000 drover up --dir "$CLUSTER" --config "$LAB/slurm.conf" && eval "$(drover env --dir "$CLUSTER")"
}

DIRECT=$CLUSTER/run/controller.sock
RELAYED=$CLUSTER/nodes/n1/run/agent.sock

# overtakes SOCKET COUNT SCRIPT_BYTES: bob's one submission, sent last, passes half of ada's.
overtakes() {
    needs_root
    local ahead
    ahead=$(CONTROLLER=$(daemon_pid controller) raw_request "$1" race "$2" \
        submit .token=16 ".payload.script=$3" .spec.terms.hold=BY_USER .spec.details.work_dir=/)
    ((ahead < $2 / 2)) || fail "$ahead of ada's $2 jobs came before bob's"
}

test_many_requests() { overtakes "$DIRECT" 450 1; }
test_many_relayed_requests() { overtakes "$RELAYED" 450 1; }
test_large_relayed_requests() { overtakes "$RELAYED" 60 1000000; }

test_idle_connections() {
    needs_root
    ulimit -n 4000
    for socket in "$DIRECT" "$RELAYED"; do
        expect "$(lines 'bob: ok' 'ada: 625 served')" raw_request "$socket" idle 2500 ping
    done
}

# A user's 256 MiB hold sixteen such replies. Bob is an administrator, so that he may ask the same.
test_unread_replies() {
    needs_root
    sacctmgr -iQ add user bob Account=root AdminLevel=Admin
    { echo '#!/bin/sh'; head -c 16000000 /dev/zero; } >script
    job=$(as ada sbatch --parsable -H script)
    for socket in "$DIRECT" "$RELAYED"; do
        expect "$(lines 'bob: ok' 'ada: 16 served')" raw_request "$socket" hoard 20 script_query ".job.id=$job"
    done
}

# crowd_cancels RUN_DIR: with as many commands waiting as may, scancel has room and sbatch -W waits.
crowd_cancels() {
    local held waiters=()
    held=$(as ada sbatch --parsable -H --wrap true)
    export DROVER_RUN_DIR=$1
    for _ in {1..500}; do
        as ada drover wait "$held" 2>/dev/null &
        waiters+=($!)
    done
    eventually waiting_is_refused
    as ada sbatch -QW -o /dev/null -d "afterany:$held" --wrap 'exit 3' &
    eventually expect 2 bash -c 'squeue -h | wc -l'
    as ada scancel "$held"
    local status=0
    wait $! || status=$?
    expect 3 echo $status
    wait "${waiters[@]}" || true
}
waiting_is_refused() { refused 1 'limit of 500 commands that wait' as ada srun -I true; }

test_waiters_leave_room() { needs_root && crowd_cancels "${DIRECT%/*}"; }
test_relayed_waiters_leave_room() { needs_root && crowd_cancels "${RELAYED%/*}"; }
