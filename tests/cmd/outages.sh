# The history of nodes that were out of service, in sacctmgr and in sreport.

config() {
    lines ClusterName=test KillWait=1 SelectTypeParameters=CR_CPU 'NodeName=n[1-2] CPUs=4' \
        'PartitionName=main Nodes=ALL Default=YES'
}

events() { sacctmgr -nP show event "$@"; }
store() { sqlite3 "$CLUSTER/state/drover.db" "$@"; }

# outages_plant ROW...: replaces the history, and leaves the controller stopped.
outages_plant() {
    local row id=0
    crash controller
    store 'DELETE FROM outage'
    for row; do store "INSERT INTO outage VALUES ($((++id)), $row, 0)"; done
}

test_each_state_and_reason_is_an_event() {
    needs_root
    outages_plant
    revive
    eventually expect idle sinfo -ho %t
    scontrol update NodeName=n1 State=DRAIN Reason='a bad fan'
    scontrol update NodeName=n1 Comment='no new event'
    scontrol update NodeName=n2 State=DOWN Reason=power
    crash controller
    revive
    eventually expect 'n2|Unknown' events states=down format=nodename,end
    scontrol update NodeName=n1 State=DRAIN Reason='two fans'
    scontrol update NodeName=n2 State=RESUME
    expect "$(lines 'test|n1|DRAIN|a bad fan|root(0)' 'test|n2|DOWN|power|root(0)' 'test|n1|DRAIN|two fans|root(0)')" \
        events format=cluster,nodename,state,reason,user
    expect 'two fans' events CondFlags=Open format=reason
    expect power events where 'Nodes=n[2-9]' Event=Node User=root format=reason
    expect n2 events Reason=power format=nodename
    expect '' events User=ada
    expect '' events End=now-1hours
    expect_match '^Cluster\|NodeName\|TimeStart\|TimeEnd\|State\|Reason\|User' sacctmgr -P show event
    refused 1 '"MinCPUs=2" is not supported' events MinCPUs=2
    refused 1 'not a node state' events States=asleep
    refused 1 'can only be listed' sacctmgr -i delete event
    scontrol update NodeName=n1 State=RESUME
    expect '' events CondFlags=Open
}

test_an_outage_ends_when_its_node_is_removed() {
    trap config_restore EXIT
    lines 'NodeName=n[3-4] CPUs=1 State=DOWN Reason=new' >>"$LAB/slurm.conf"
    scontrol reconfigure
    expect "$(lines n3 n4)" events CondFlags=Open format=nodename
    sed -i 's/n\[3-4\]/n4/' "$LAB/slurm.conf"
    scontrol reconfigure
    expect n4 events CondFlags=Open format=nodename
    crash controller
    config >"$LAB/slurm.conf"
    revive
    eventually expect '' events CondFlags=Open
}

test_down_time_begins_once_a_node_is_empty() {
    needs_root
    local t period
    t=$(date +%s -d 2020-01-01T00:00)
    period=(-nP -t seconds start=2020-01-01T00:00 end=2020-01-01T01:00)
    outages_plant "CAST('n1' AS BLOB), $t - 500, $t + 100, 1, x'41'" \
        "CAST('n2' AS BLOB), $t + 1000, $t + 2000, 2, x'42'" \
        "CAST('n1' AS BLOB), $t + 3590, $t + 9000, 1, x'43'"
    lines 'JobIDRaw|JobID|User|Partition|State|Start|End|AllocTRES|NodeList' \
        "900|900|ada|main|COMPLETED|$((t + 900))|$((t + 1300))|cpu=1,node=1|n2" \
        "901|901|ada|main|COMPLETED|$((t + 2000))|$((t + 2100))|cpu=1,node=1|n2" >past
    drover import --config "$LAB/slurm.conf" --state-dir "$CLUSTER/state" past
    revive
    eventually expect "$(lines 'cpu|500|3240|25060|28800' 'node|500|810|5890|7200')" \
        sreport -T cpu,node cluster utilization "${period[@]}" format=tresname,allocated,down,idle,reported
    expect '' events
    expect "$(lines 'A|00:10:00' 'B|00:16:40' 'C|01:30:10')" events All_Time format=reason,duration
    expect B events Start=2020-01-01T00:10 End=2020-01-01T00:20 format=reason
}

test_planned_time_and_maintenance_are_not_idle() {
    needs_root
    local t
    t=$(date +%s -d 2021-01-01T00:00)
    outages_plant "x'6e31', $t + 50, $t + 150, 1, x'41'"
    store "INSERT INTO maintenance VALUES (901, CAST('n[1-2]' AS BLOB), $t - 50, $t + 100),
        (902, CAST('n1' AS BLOB), $t + 20, $t + 60)"
    # The second job waits through the maintenance, the outage and the first job.
    lines 'JobIDRaw|JobID|User|Partition|State|Eligible|Start|End|AllocTRES|NodeList' \
        "910|910|ada|main|COMPLETED|$((t + 90))|$((t + 90))|$((t + 300))|cpu=3,node=1|n2" \
        "911|911|ada|main|COMPLETED|$t|$((t + 400))|$((t + 500))|cpu=6,node=2|n[1-2]" >past
    drover import --config "$LAB/slurm.conf" --state-dir "$CLUSTER/state" past
    revive
    eventually expect "1230|200|760|4400|$((10 + 50 + 5 * 150 + 6 * 100))|8000" \
        sreport -nP -t seconds cluster utilization start=2021-01-01T00:00 end=2021-01-01T00:16:40 \
        format=allocated,down,planneddown,idle,planned,reported
}

has_been() { (($(sreport -nP -t seconds cluster utilization "start=$1" end=now+1hours "format=$2") > 0)); }

test_maintenance_is_kept_once_its_reservation_is_gone() {
    local since job
    printf -v since '%(%FT%T)T'
    scontrol create reservation Reservation=work Start=now Duration=60 Nodes=n1 Users=nobody Flags=MAINT
    scontrol create reservation Reservation=later Start=now+2hours Duration=60 Nodes=n2 Users=nobody Flags=MAINT
    job=$(submit -N2 --wrap true)
    eventually has_been "$since" planneddown
    eventually has_been "$since" planned
    scancel "$job"
    scontrol delete Reservation=work
    scontrol delete Reservation=later
    has_been "$since" planneddown
    expect 0 store "SELECT count(*) FROM maintenance WHERE ended > $EPOCHSECONDS"
}

test_old_outages_are_purged() {
    local now=$EPOCHSECONDS
    trap config_restore EXIT
    outages_plant "x'6e31', 1, $now - 3 * 86400, 1, x'41'" "x'6e31', 1, $now - 86400, 1, x'42'"
    lines PurgeJobAfter=12hours PurgeEventAfter=2days >>"$LAB/slurm.conf"
    revive
    eventually expect B events All_Time format=reason
    crash controller
    sed -i /PurgeEventAfter/d "$LAB/slurm.conf"
    revive
    eventually expect '' events All_Time
}

test_private_data_hides_outages() {
    needs_root
    as ada sacctmgr show event
    config_add PrivateData=events
    scontrol reconfigure
    refused 1 'PrivateData hides' as ada sacctmgr show event
    refused 1 'PrivateData hides' as ada sreport cluster utilization
    sacctmgr show event
}
