# JobCompType: a line in a file, or a run of a script, for each job that ends.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_Core_Memory \
        JobCompType=jobcomp/filetxt "JobCompLoc=$LAB/completions" \
        'NodeName=n1 Sockets=2 CoresPerSocket=2 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES'
}

test_each_ended_job_is_logged_once() {
    local job last
    job=$(submit -J $'two\nlines' -t 5 --wrap 'sh -c "exit 3"')
    await_end "$job"
    scontrol update JobId="$job" AdminComment=seen
    scontrol requeuehold "$job"
    last=$(submit -H --wrap true)
    scancel "$last"
    eventually grep -q "^JobId=$last .*JobState=CANCELLED" "$LAB/completions"
    expect 1 grep -c "^JobId=$job " "$LAB/completions"
    expect_match "UserId=$(id -un)\($UID\) .* Name=two.+lines JobState=FAILED Partition=main TimeLimit=5 .* NodeList=n1 .* ExitCode=3:0 " \
        grep "^JobId=$job " "$LAB/completions"
}

test_a_script_hears_of_each_ended_job() {
    printf '#!/bin/sh\necho "$JOBID $JOBNAME $JOBSTATE $NODES $EXITCODE" >>%s/heard\n' "$PWD" >script
    chmod +x script
    config_apply JobCompType=jobcomp/script "JobCompLoc=$PWD/script"
    job=$(submit -J '$(id)' --wrap true)
    eventually expect "$job \$(id) COMPLETED n1 0:0" cat heard
}

nothing_waits_to_be_sent() { expect 0 sqlite3 "$CLUSTER/state/drover.db" 'SELECT count(*) FROM notification'; }

test_mail_and_scripts_that_wait_outlast_a_crash() {
    local first second
    # Until the file "open" is there, it tells nothing and lasts as long as its controller.
    cat >script <<END
#!/bin/sh
[ -e $PWD/open ] && exec echo "\${SLURM_JOB_MAIL_TYPE:-logged} \${JOBID:-\$SLURM_JOB_ID}" >>$PWD/heard
exec tail --pid=$(daemon_pid controller) -s 0.1 -f /dev/null
END
    chmod +x script
    config_apply JobCompType=jobcomp/script "JobCompLoc=$PWD/script" "MailProg=$PWD/script"
    first=$(submit --mail-type=END --wrap true)
    second=$(submit --wrap true)
    await_end "$first" "$second"
    crash controller
    touch open
    revive
    eventually expect "$(lines "Ended $first" "logged $first" "logged $second" | sort)" sort -u heard
    eventually nothing_waits_to_be_sent
}

test_a_line_that_waits_outlasts_a_crash_and_is_written_once() {
    local job store=$CLUSTER/state/drover.db
    mkfifo log # With no reader, it keeps the line waiting.
    config_apply "JobCompLoc=$PWD/log"
    job=$(submit --wrap true)
    await_end "$job"
    crash controller
    rm log
    sqlite3 "$store" '.mode insert notification' 'SELECT * FROM notification' >waiting.sql
    revive
    eventually nothing_waits_to_be_sent
    expect 1 grep -c "^JobId=$job .*JobState=COMPLETED" log

    # As if it had crashed right after writing the line.
    crash controller
    sqlite3 "$store" <waiting.sql
    revive
    eventually nothing_waits_to_be_sent
    expect 1 grep -c "^JobId=$job " log
}
