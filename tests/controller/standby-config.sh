# Controllers that share a store share its configuration, whatever their own files say.
# shellcheck source=tests/harness/standbys.bash
. "$TESTS/harness/standbys.bash"

files_restore() { config >"$LAB/etc/slurm.conf" && scontrol reconfigure; }

test_a_takeover_applies_no_file() {
    trap files_restore EXIT
    scontrol create PartitionName=course Nodes=n2 State=DOWN
    echo MinJobAge=60 >>"$LAB/etc/slurm.conf"
    eventually scontrol takeover
    await_health
    expect_match 'MinJobAge *= 300 sec' scontrol show config
    expect down sinfo -h -p course -o %a
    eventually expect_match 'a takeover applies no file' eval 'scontrol ping 2>&1'
}

test_a_typo_and_an_outage_end_no_controller() {
    local job
    trap files_restore EXIT
    job=$(occupy)
    scontrol update PartitionName=main MaxTime=90
    sed -i 's/StoreURL/StoreULR/' "$LAB/etc/slurm.conf"
    refused 1 'did you mean StoreURL' scontrol reconfigure
    postgres_stop fast
    eventually eval '! timeout 1 squeue'
    postgres_start
    await_health
    expect RUNNING squeue -h -j "$job" -o %T
    expect 1:30:00 sinfo -h -o %l
}

test_a_copy_that_missed_an_edit_is_not_applied_at_a_start() {
    local fresh stale pid
    trap files_restore EXIT
    fresh=$(leader) stale=$(standby)
    echo MinJobAge=60 >>"$LAB/etc/slurm.conf"
    scontrol reconfigure
    for pid in "$(daemon_pid "$stale")" "$(daemon_pid "$fresh")"; do
        kill "$pid"
        eventually is_dead "$pid"
    done
    config >"$LAB/etc/slurm.conf"
    controller_start "$stale"
    eventually expect_match "earlier version, which $fresh:" eval 'scontrol ping 2>&1'
    expect_match 'MinJobAge *= 60 sec' scontrol show config
    controller_start "$fresh"
    await_health
}

test_a_takeover_keeps_a_waiting_line_and_past_maintenance() {
    local job
    trap files_restore EXIT
    mkfifo log # With no reader, it keeps the line waiting.
    lines JobCompType=jobcomp/filetxt "JobCompLoc=$PWD/log" >>"$LAB/etc/slurm.conf"
    scontrol reconfigure
    scontrol create reservation Reservation=work Start=now Duration=60 Nodes=n2 Users=nobody Flags=MAINT
    job=$(submit -o /dev/null --wrap true)
    await_end "$job"
    expect 1 sql drover 'SELECT count(*) FROM notification'
    rm log
    eventually scontrol takeover
    eventually expect 0 sql drover 'SELECT count(*) FROM notification'
    expect 1 grep -c "^JobId=$job " log
    eventually expect_match '^[1-9]' sreport -nP -t seconds cluster utilization start=now-1hours \
        end=now+1hours format=planneddown
    scontrol delete Reservation=work
    await_health
}
