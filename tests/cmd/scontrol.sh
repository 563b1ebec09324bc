# scontrol's commands on jobs and host lists, and how it reads a command.
# shellcheck disable=SC2016 # Jobs expand their own variables.

shown() { squeue -h -j "$1" -o "$2"; }

test_host_lists_need_no_controller() {
    export DROVER_RUN_DIR=/nonexistent
    expect $'a\nn09\nn10' scontrol show hostnames 'a,n[09-10]'
    SLURM_JOB_NODELIST='c[5-6]' expect $'c5\nc6' scontrol show hostname
    expect 'n[3,1-2]' scontrol show hostlist n3,n1,n2
    printf 'n3\r\nn1,n2\r\n' >hosts
    expect 'n[1-3]' scontrol show hostlistsorted "$PWD/hosts"
    refused 1 'Invalid hostlist' scontrol show hostnames 'n[1'
}

test_words_are_abbreviated_in_any_case() {
    local job
    job=$(submit -H --wrap true)
    scontrol U JOB "$job" comm=noted TIMEL=7
    expect 'noted 7:00' shown "$job" '%k %l'
    expect_match "^JobId=$job " scontrol SHO job="$job"
    refused 1 'invalid keyword: re' scontrol re "$job"
    refused 1 'too few arguments for keyword:hold' scontrol hold
    refused 1 'shutdown is not supported' scontrol shutdown
    refused 1 'there is no standby' scontrol takeover
}

test_commands_come_from_standard_input() {
    local job
    job=$(submit -H --wrap true)
    expect_match '^Slurmctld\(primary\) at .* is UP.JobId=[^[:cntrl:]]*$' scontrol <<END
update JobId=$job Comment="two words"

ping
oneliner
show job $job
quit
frob
END
    expect 'two words' shown "$job" %k
    refused 1 'invalid keyword: frob.*slurm 26' scontrol <<<$'frob\nversion'
}

test_jobs_are_held_and_released_by_list_or_name() {
    local first second
    first=$(submit -J twin --begin=now+1hour --wrap true)
    second=$(submit -J twin --begin=now+1hour --wrap true)
    scontrol uhold "$first,$second"
    expect $'JobHeldUser\nJobHeldUser' shown "$first,$second" %r
    scontrol release jobname=twin
    expect $'BeginTime\nBeginTime' shown "$first,$second" %r
    refused 1 'Invalid job id specified for job 9999999' scontrol uhold 9999999 "$first"
    expect JobHeldUser shown "$first" %r
}

test_user_cannot_release_an_administrators_hold() {
    needs_root
    local job
    job=$(as ada sbatch --parsable -H --wrap true)
    scontrol hold "$job"
    refused 1 "Access/permission denied for job $job" as ada scontrol release "$job"
    expect JobHeldAdmin shown "$job" %r
}

test_pending_job_takes_each_kind_of_change() {
    local job
    job=$(submit -H -t 20 --wrap true)
    scontrol update JobId="$job" Name=new Partition=short NumNodes=2 NumTasks=4 MinMemoryCPU=1G Features=big \
        Contiguous=yes Nice=5 Requeue=0 StdOut=/dev/null
    expect 'new short 2 4 1G big 1 5' shown "$job" '%j %P %D %C %m %f %O %y'
    scontrol update JobName=new TimeLimit-=5
    expect 15:00 shown "$job" %l
    scontrol update JobId="$job" Priority=77
    await_end "$job"
}

test_bad_update_changes_nothing() {
    local job
    job=$(submit -H -J kept --wrap true)
    refused 1 'not supported: Colour=red.Request aborted' scontrol update JobId="$job" Name=new Colour=red
    refused 1 'not supported: BurstBuffer=x' scontrol update JobId="$job" Name=new BurstBuffer=x
    refused 1 'Invalid TimeLimit value' scontrol update JobId="$job" Name=new TimeLimit=soon
    refused 1 'Invalid partition' scontrol update JobId="$job" Name=new Partition=nowhere
    refused 1 'No changes specified' scontrol update JobId="$job"
    refused 1 'Invalid job id' scontrol update JobId= Name=new
    expect kept shown "$job" %j
}

test_running_job_has_its_end_moved() {
    local job
    job=$(submit -t 10 --wrap 'sleep 300')
    await_start "$job"
    scontrol update JobId="$job" TimeLimit=+8
    expect 18:00 shown "$job" %l
    scontrol update JobId="$job" EndTime="$(date -d "$(shown "$job" %S)Z 30 minutes" +%FT%T)"
    expect 30:00 shown "$job" %l
    refused 1 'no longer pending' scontrol update JobId="$job" Partition=short
    scontrol update JobId="$job" Partition=main WorkDir="$(shown "$job" %Z)" Comment=kept
    expect 'RUNNING main kept' shown "$job" '%T %P %k'
}

test_requeued_job_starts_again_at_once() {
    gate started
    local job
    job=$(submit --wrap 'echo "run ${SLURM_RESTART_COUNT-0}" >>runs; [ "$SLURM_RESTART_COUNT" ] || { echo >started; sleep 300; }')
    await_gate started
    scontrol requeue "$job"
    await_end "$job"
    expect $'run 0\nrun 1' cat runs
}

test_suspend_and_resume() {
    local job
    job=$(submit --wrap 'sleep 300')
    await_start "$job"
    scontrol suspend "$job"
    expect SUSPENDED shown "$job" %T
    scontrol resume "$job"
    expect RUNNING shown "$job" %T
    refused 1 "Job is not suspended for job $job" scontrol resume "$job"
}

test_script_is_written_back() {
    printf '#!/bin/sh\n#SBATCH -H\ntrue\n' >job.sh
    local job
    job=$(submit job.sh)
    scontrol write batch_script "$job" - | cmp - job.sh
    expect "batch script for job $job written to slurm-$job.sh" scontrol write batch_script "$job"
    cmp "slurm-$job.sh" job.sh
    refused 1 'Invalid job id specified' scontrol write batch_script 9999999
}

test_an_update_may_leave_out_the_equals_signs() {
    job=$(stay -H)
    scontrol update job "$job" comment 'a b' Nice=3 timelimit 7
    expect 'a b 3 7:00' shown "$job" '%k %y %l'
}
