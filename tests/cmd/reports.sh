# sreport, and the purging of history.

test_reports_add_up_what_sacct_shows() {
    needs_root
    sacctmgr -iQ add account science
    sacctmgr -iQ add account physics Parent=science
    sacctmgr -iQ add user ada Account=physics
    local job used
    job=$(as ada sbatch --parsable -c 4 -o /dev/null --wrap 'sleep 1')
    await_end "$job"
    used=$(sacct -nXP -j "$job" -o cputimeraw)
    local window=(-nP -t seconds start=now-1hours end=now+1hours)
    expect "$used" sreport cluster utilization "${window[@]}" format=allocated
    expect "ada|physics|$used" sreport user top "${window[@]}" format=login,account,used
    expect "$(lines "root||$used" "science||$used" "physics||$used" "physics|ada|$used")" \
        sreport cluster AccountUtilizationByUser "${window[@]}" format=account,login,used
    expect '' sreport cluster UserUtilizationByAccount "${window[@]}" accounts=root
    expect "$(lines "cpu|$used" "node|$((used / 4))")" \
        sreport -T node,cpu user top "${window[@]}" format=tresname,used
    refused 1 AccountingStorageTRES sreport -T gres/gpu user top
    expect "test|root|0|$used|0|100.00%" sreport job sizes "${window[@]}" grouping=4,5
    expect 'test|science|1|0|100.00%' sreport job sizes "${window[@]}" grouping=5 printjobcount acctasparent
    expect "test|physics|$used|0|100.00%" sreport job sizes "${window[@]}" grouping=5 flatview
    refused 1 'Grouping: ' sreport job sizes grouping=5,4
    refused 1 'the reports are' sreport job SizesByWckey
}

test_empty_accounts_and_unknown_users_are_problems() {
    sacctmgr -iQ add account empty,haunted
    sacctmgr -iQ add user no-such-user Account=haunted
    expect "$(lines 'test|empty||Account has no users' '||no-such-user|User does not have a uid')" \
        sacctmgr -nP show problem
    expect 'Runaway Jobs: No runaway jobs found on cluster test' sacctmgr show runaway
}

test_the_cluster_is_listed_with_its_port() {
    expect "test|$(scontrol show config | sed -n 's/^SlurmctldPort *= //p')" \
        sacctmgr -nP show cluster format=cluster,controlport
}

test_old_jobs_are_purged_with_their_scripts() {
    local old new store=$CLUSTER/state/drover.db
    old=$(submit -o /dev/null --array 1-2 --wrap ': old')
    await_end "$old"
    new=$(submit -H --wrap ': new')
    crash controller
    sqlite3 "$store" "UPDATE job SET closed = closed - 86400 WHERE id < $new"
    echo PurgeJobAfter=12hours >>"$LAB/slurm.conf"
    revive
    eventually expect "$new" sacct -nXP -j "$old,$new" -o jobid
    eventually expect 1 sqlite3 "$store" "SELECT count(*) FROM content WHERE instr(data, '#!') = 1"
    expect_match ': new' scontrol write batch_script "$new" -
}
