# Reservations, licences and the tree of switches.

config() {
    cat >"$LAB/topology.conf" <<'END'
SwitchName=top Switches=odd,even
SwitchName=odd Nodes=n[1,3]
SwitchName=even Nodes=n[2,4] LinkSpeed=5
END
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
Licenses=matlab:3,ansys
AccountingStorageTRES=license/matlab
TopologyPlugin=topology/tree
PrivateData=reservations
NodeName=n[1-2] CPUs=2 RealMemory=1000 Features=old
NodeName=n[3-4] CPUs=2 RealMemory=1000 Features=new
PartitionName=main Nodes=ALL Default=YES DefaultTime=30
PartitionName=side Nodes=n[3-4] ReqResv=YES
END
}

show() { SLURM_TIME_FORMAT=%s squeue -h -j "$1" -o "$2"; }
reserve() { scontrol create reservation ReservationName=r StartTime=now Duration=60 Users="$EUID" "$@" >/dev/null; }
part() { SLURM_TIME_FORMAT=%s scontrol show reservation r | tr ' ' '\n' | sed -n "s/^$1=//p"; }

unreserve() {
    queue_empty
    scontrol delete ReservationName=r
}

test_a_reservation_keeps_its_nodes_across_a_restart() {
    reserve NodeCnt=1 Features=new Licenses=ansys
    expect 'n3 reserved r' sinfo -h -p main -t resv -o '%N %T %i'
    expect_match 'State=IDLE\+RESERVED .*ReservationName=r' scontrol -o show node n3
    expect_match '^r +ACTIVE .* 01:00:00  n3$' sinfo -hT
    inside=$(stay --reservation=r -L ansys)
    await_start "$inside"
    crash controller
    revive
    eventually expect 'mixed' sinfo -h -p main -n n3 -o %T
    outside=$(stay -w n3)
    expect "ReqNodeNotAvail, May be reserved for other job $(part EndTime)" show "$outside" '%r %S'
    expect "$inside r n3" squeue -h -R r -o '%i %v %N'
    expect_match 'Used=1 Free=0 Reserved=1' scontrol show licenses ansys
    refused 1 'reservation is in use' scontrol delete ReservationName=r
    scancel -R r
    await_end "$inside"
    expect 'r|ansys' sacct -nXP -j "$inside" -o reservation,licenses
    scontrol delete ReservationName=r
    await_start "$outside"
}

test_jobs_end_with_their_reservation() {
    reserve Nodes=n1
    running=$(stay --reservation=r --exclusive)
    await_start "$running"
    waiting=$(stay --reservation=r --exclusive)
    eventually scontrol update ReservationName=r EndTime=now+2
    await_end "$running"
    expect 'TIMEOUT|0:0' outcome "$running"
    expect ReservationDeleted show "$waiting" %r
    scontrol update JobId="$waiting" Reservation=
    await_start "$waiting"
}

test_maintenance_lets_short_jobs_run() {
    reserve StartTime=now+20minutes Nodes=ALL Flags=MAINT
    expect MAINT,SPEC_NODES,ALL_NODES part Flags
    expect 'ReqNodeNotAvail, Reserved for maintenance' show "$(stay)" %r
    elastic=$(stay -t 60 --time-min 5)
    await_start "$elastic"
    (($(show "$elastic" %e) <= $(part StartTime)))
    refused 1 'nodes are busy' scontrol update ReservationName=r StartTime=now
    scontrol update ReservationName=r StartTime=now Flags+=IGNORE_JOBS
    expect 'maint mixed$' words eval 'sinfo -h -p main -o %T | sort'
    unreserve
}

test_magnetic_and_flexible_reservations() {
    reserve Nodes=n4 Flags=MAGNETIC
    expect 'n4 r' words srun -Q printenv SLURMD_NODENAME SLURM_JOB_RESERVATION
    expect_match '^n[123]$' srun -Q -t 90 printenv SLURMD_NODENAME
    refused 1 'node configuration is not available' sbatch --reservation=r -N2 --wrap true
    scontrol update ReservationName=r Flags=FLEX
    expect 'r r' words srun -Q --reservation=r -N2 printenv SLURM_JOB_RESERVATION
    unreserve
}

test_a_chosen_node_that_fails_is_replaced() {
    reserve NodeCnt=1 PartitionName=side
    scontrol update NodeName=n3 State=DRAIN Reason=test
    expect n4 part Nodes
    refused 1 'only jobs with --reservation' sbatch -p side --wrap true
    expect side srun -Q --reservation=r printenv SLURM_JOB_PARTITION
    scontrol update NodeName=n3 State=RESUME
    unreserve
}

test_only_its_people_use_or_see_it() {
    needs_root
    reserve Nodes=n1 Users= Groups=ada Flags=USER_DELETE
    expect n1 as ada srun -Q --reservation=r printenv SLURMD_NODENAME
    refused 1 'there is no reservation' as bob sbatch --reservation=r --wrap true
    expect 'No reservations in the system' as bob scontrol show reservation
    refused 1 'Invalid user id' as ada scontrol update ReservationName=r Nodes=ALL
    refused 1 'Invalid user id' as bob scontrol delete ReservationName=r
    scontrol update ReservationName=r Groups= Users=-ada
    refused 1 'there is no reservation' as ada sbatch --reservation=r --wrap true
    trap config_restore EXIT
    config | grep -v PrivateData >"$LAB/slurm.conf"
    scontrol reconfigure
    refused 1 'Access denied to requested reservation' as ada sbatch --reservation=r --wrap true
    queue_empty
    as bob scontrol delete ReservationName=r
}

test_nodes_and_licenses_can_be_reserved_as_tres() {
    reserve TRES=node=2,license/matlab=2,license/ansys=1
    expect 2 part NodeCnt
    expect ansys:1,matlab:2 part Licenses
    unreserve
}

test_bad_reservations_are_refused() {
    refused 1 'flag REPLACE is not supported' reserve Nodes=n1 Flags=REPLACE
    refused 1 'CoreCnt is not supported' reserve CoreCnt=1
    refused 1 'whole nodes and licenses, not cpu' reserve TRES=cpu=1
    refused 1 'give Nodes, a NodeCnt or Licenses' reserve
    refused 1 'needs 5 nodes' reserve NodeCnt=5
    refused 1 'after which it recurs' reserve Nodes=n1 Duration=90 Flags=HOURLY
    refused 1 'in the past' reserve Nodes=n1 StartTime=2020-01-01
    refused 1 'Invalid license specification' reserve Licenses=matlab:4
    reserve Nodes=n1 Flags=DAILY
    scontrol update ReservationName=r Flags=PURGE_COMP=10
    expect DAILY,SPEC_NODES,PURGE_COMP=00:10:00 part Flags
    scontrol update ReservationName=r Skip
    expect INACTIVE part State
    refused 1 'Duplicate reservation name' reserve Nodes=n2
    refused 1 'overlaps with another' reserve ReservationName=s Nodes=n1 StartTime=now+3days Duration=1-0
    unreserve
}

test_licences_are_counted() {
    first=$(stay -L matlab:2)
    await_start "$first"
    second=$(submit -L matlab,matlab -o seen --wrap 'printenv SLURM_JOB_LICENSES')
    expect "Licenses $(show "$first" %e)" show "$second" '%r %S'
    expect "$second" squeue -h -L matlab -t PD -o %i
    refused 1 'no licence "abaqus"' sbatch -L abaqus --wrap true
    refused 1 'not a list of licences' sbatch -L matlab:two --wrap true
    scancel "$first"
    await_end "$second"
    expect matlab,matlab cat seen
    expect_match license/matlab=2 sacct -nXP -j "$second" -o alloctres
}

test_jobs_stay_under_one_switch() {
    expect 'SwitchName=even Level=0 LinkSpeed=5 Nodes=n[2,4]' scontrol show topology even
    expect 'top.odd.n3 switch.switch.node' words srun -Q -w n3 printenv SLURM_TOPOLOGY_ADDR{,_PATTERN}
    await_start "$(stay -w n1 --exclusive)"
    expect 'n[2,4] n[2,4]' words srun -Q -N2 printenv SLURM_JOB_NODELIST
    await_start "$(stay -w n2 --exclusive)"
    patient=$(stay -N2 --switches=1@5)
    expect 'PENDING' show "$patient" %T
    expect '1 5:00' words squeue -hj "$patient" -O ReqSwitch,Wait4Switch
    scontrol update JobId="$patient" Switches=2
    await_start "$patient"
}

test_a_bad_tree_is_refused() {
    mkdir bad
    cp "$LAB/slurm.conf" bad
    lines 'SwitchName=a Switches=b' 'SwitchName=b Switches=a' >bad/topology.conf
    refused 1 'topology.conf:1.*below itself' drover up --dir bad/cluster --config bad/slurm.conf
}

awaits_reply() { [[ $(<"/proc/$1/stat") == *'(scontrol) S '* ]]; }

test_a_change_that_may_have_arrived_is_not_repeated() {
    local command status=0
    kill -STOP "$(daemon_pid controller)"
    scontrol create reservation StartTime=now+1day Duration=10 Accounts=lab NodeCnt=1 2>errors &
    command=$!
    eventually awaits_reply "$command"
    crash controller
    revive
    wait "$command" || status=$?
    eventually scontrol ping
    expect 1 echo "$status"
    expect_match 'may have taken effect' cat errors
}
