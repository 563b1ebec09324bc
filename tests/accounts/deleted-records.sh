# Deleting a user, an account, a QOS or a node changes no past figure.

config() {
    cat <<'END'
ClusterName=test
AccountingStorageEnforce=associations
PriorityType=priority/multifactor
PriorityDecayHalfLife=0
NodeName=n1 CPUs=64 RealMemory=100000
PartitionName=main Nodes=n1 Default=YES
END
}

# spend USER OPTION...
spend() { await_end "$(as "$1" sbatch --parsable -c 64 -o /dev/null "${@:2}" --wrap 'sleep 1')"; }
restart() { crash controller && revive && eventually scontrol ping; }
usage() { sshare -nP -A "$1" -o user,rawusage,grptresraw | sed -n 's/^|//p'; }

figures() {
    local window=(-nP -t seconds start=now-1hours end=now+1hours)
    sreport cluster AccountUtilizationByUser "${window[@]}" tree format=account,login,used
    sreport cluster AccountUtilizationByUser "${window[@]}" accounts=physics users=bob format=account,login,used
    sreport cluster UserUtilizationByAccount "${window[@]}" format=account,login,used
    sreport user top "${window[@]}" format=account,login,used
    sreport job sizes "${window[@]}" acctasparent
    sacct -anXP -o jobid,user,account,qos,cputimeraw
    usage root
    usage science
}

test_figures_outlast_what_they_are_of() {
    needs_root
    manage add qos gold
    manage add account science QOS+=gold
    manage add account physics Parent=science
    manage add user ada,bob Account=physics
    spend ada
    spend bob -q gold
    local before edit own
    before=$(figures)
    own=$(sshare -nPU -u bob -o id,rawusage)
    expect_match 'physics\|bob\|[1-9]' echo "$before"
    for edit in 'delete user bob' 'delete qos gold' 'delete user ada' 'delete account physics'; do
        # shellcheck disable=SC2086
        manage $edit
        expect "$before" figures
    done
    restart
    expect "$before" figures
    manage add account physics Parent=science
    manage add user bob Account=physics
    expect "$before" figures
    expect "$own" sshare -nPU -u bob -o id,rawusage

    manage modify account science set RawUsage=0
    expect 0 sshare -nP -A science -o rawusage
    manage delete user bob
    manage delete account science,physics
}

test_deleted_records_are_listed_on_request() {
    manage add qos old
    manage add account past
    manage add user gone Account=past AdminLevel=Operator
    local id
    id=$(sacctmgr -nP show assoc user=gone format=id)
    manage delete account past
    manage delete qos old
    restart
    expect '' sacctmgr -nP show user gone
    expect 'gone||None' sacctmgr -nP show user gone WithDeleted
    expect past sacctmgr -nP show account past WithDeleted format=account
    expect old sacctmgr -nP show qos old WithDeleted format=name
    expect "past|$id" sacctmgr -nP show assoc user=gone WithDeleted format=account,id
    manage add account next
    expect $((id + 1)) sacctmgr -nP show assoc account=next format=id
}

test_usage_moves_with_its_account() {
    needs_root
    manage add account from,to
    manage add account mover Parent=from
    manage add user bob Account=mover
    spend bob -A mover
    local used
    used=$(usage from)
    expect_match '^[1-9][0-9]*\|cpu=[1-9]' echo "$used"
    manage modify account mover set Parent=to
    restart
    expect "$used" usage to
    expect_match '^0\|cpu=0,' usage from
}

reported() { sreport -nP -t seconds -T cpu,node cluster utilization "start=$1" "end=$2" format=reported; }

test_past_capacity_outlasts_a_change_of_nodes() {
    local past=(2020-01-01T00:00:00 2020-01-01T00:01:00) start end
    config_add 'NodeName=n2 CPUs=6 RealMemory=100' && scontrol reconfigure
    start=$(date +%FT%T)
    expect "$(lines 3840 60)" reported "${past[@]}"
    end=$(date -d "$start 1 second" +%FT%T)
    eventually expect "$(lines 70 2)" reported "$start" "$end"

    config | sed s/CPUs=64/CPUs=32/ >"$LAB/slurm.conf"
    restart
    expect 32 sinfo -h -o %c
    expect "$(lines 3840 60)" reported "${past[@]}"
    expect "$(lines 70 2)" reported "$start" "$end"
}
