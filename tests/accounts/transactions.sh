# sacctmgr show transactions: who changed what, with the old and the new value.

config() {
    cat <<'END'
ClusterName=test
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
END
}

mark() { last=$(sacctmgr -nP show txn format=id | tail -n 1); }
# The transactions since the mark.
news() { sacctmgr -nP show transactions format=id,action,actor,where,info "$@" | awk -F'|' -v last="${last:-0}" '$1 > last' | cut -d'|' -f2-; }

test_changes_to_accounts_are_recorded() {
    needs_root
    manage add account lab MaxJobs=5
    manage add user ada Account=lab
    mark
    manage add coordinator Account=lab Names=ada
    as ada sacctmgr -iQ modify user ada set MaxJobs=4
    as ada sacctmgr -iQ modify user ada set MaxJobs=4
    refused 1 denied as ada sacctmgr -i modify user ada set MaxJobs=6
    sacctmgr modify account lab set MaxJobs=1 <<<n
    manage modify account lab set MaxJobs=7 Fairshare=3
    manage modify user ada set AdminLevel=Operator
    crash controller && revive
    eventually expect "$(lines 'Add Account Coord|root|lab|Coordinators=(none)->ada' \
        'Modify Associations|ada|user ada in account lab|MaxJobs=(none)->4' \
        'Modify Associations|root|lab|Fairshare=1->3, MaxJobs=5->7' \
        'Modify Users|root|ada|AdminLevel=None->Operator')" news
    mark
    manage delete user ada
    expect_match 'Remove Associations\|root\|user ada in account lab\|.*MaxJobs=4->\(none\)' news
    expect_match 'Remove Users\|root\|ada\|' news
}

test_what_is_done_to_another_users_job_is_recorded() {
    needs_root
    local job
    job=$(as bob sbatch --parsable -H -t 5 -A maps --wrap true)
    mark
    as bob scontrol update job "$job" Comment=own
    scontrol hold "$job"
    scontrol update job "$job" TimeLimit=90 Comment=$'two\nlines'
    scancel "$job"
    expect "$(lines "Modify Jobs|root|$job|hold, Hold=BY_USER->BY_ADMIN" \
        "Modify Jobs|root|$job|update, TimeLimit=00:05:00->01:30:00, Comment=own->two\\nlines" \
        "Modify Jobs|root|$job|cancel, JobState=PENDING->CANCELLED")" news Users=bob Accounts=maps
}

test_changes_to_reservations_are_recorded() {
    mark
    scontrol create reservation ReservationName=r StartTime=2090-01-01 Duration=60 Accounts=root Nodes=n1
    expect_match '^Add Reservations\|\w+\|r\|StartTime=\(none\)->2090-01-01T00:00:00, .*Nodes=\(none\)->n1' news
    mark
    scontrol update ReservationName=r Duration=120 Flags=MAINT
    expect "Modify Reservations|$(id -un)|r|EndTime=2090-01-01T01:00:00->2090-01-01T02:00:00, Flags=SPEC_NODES->MAINT,SPEC_NODES" news
    mark
    scontrol delete ReservationName=r
    expect_match '^Remove Reservations\|\w+\|r\|.*Nodes=n1->\(none\)' news
}

test_conditions_choose_transactions() {
    manage add account red,blue
    manage add user tom Account=red
    local where=(sacctmgr -nP list txn format=where)
    expect "$(lines red 'user tom in account red')" "${where[@]}" Accounts=red
    expect "$(lines tom 'user tom in account red')" "${where[@]}" Users=tom "Actor=$(id -un)"
    expect tom "${where[@]}" Users=tom 'Action=add users' Start=now-1hours
    expect '' "${where[@]}" Users=tom Actor=tom
    expect '' "${where[@]}" End=now-1hours
    expect '' "${where[@]}" Start=now+1hours
    expect blue "${where[@]}" "ID=$(sacctmgr -nP show txn Accounts=blue format=id)"
    expect 'Time|Action|Actor|Where|Info|User|Account|Cluster' sacctmgr -P show txn WithAssoc End=now-1hours
    refused 1 'not an action' sacctmgr show txn Action=add
    refused 1 'not supported here' sacctmgr show txn Colour=red
    refused 1 'only be listed' sacctmgr -i delete txn 1
}

test_a_long_record_comes_in_pages() {
    mark
    manage add qos "$(seq -s, -f 'q%g' 5000)"
    expect "$(seq -f 'q%g' 5000)" sacctmgr -nP show txn 'Action=Add QOS' format=where
}

test_private_data_hides_transactions() {
    needs_root
    manage add account secret
    expect secret as bob sacctmgr -nP show txn Accounts=secret format=where
    config_add PrivateData=accounts && scontrol reconfigure
    expect '' as bob sacctmgr -nP show txn Accounts=secret
    manage add user bob Account=root AdminLevel=Operator
    expect secret as bob sacctmgr -nP show txn Accounts=secret format=where
    manage delete user bob
}

test_old_transactions_are_purged() {
    manage add account ancient
    manage add account recent
    crash controller
    sqlite3 "$CLUSTER/state/drover.db" 'UPDATE txn SET time = time - 86400 WHERE id < (SELECT max(id) FROM txn)'
    config_add PurgeTXNAfter=12hours
    revive
    eventually expect recent sacctmgr -nP show txn Accounts=ancient,recent format=where
}
