# Keys of slurm.conf that only some sites use, and mail.
# shellcheck disable=SC2016

config() {
    lines ClusterName=test KillWait=1 "MailProg=$LAB/mail" "JobCompLoc=$LAB/completions" \
        JobCompType=jobcomp/filetxt VSizeFactor=150 InactiveLimit=2 SchedulerParameters=max_array_tasks=3 \
        SelectTypeParameters=CR_Core_Memory DefMemPerCPU=100 \
        'NodeName=n1 Sockets=2 CoresPerSocket=2 RealMemory=1000' \
        'PartitionName=main Nodes=n1 Default=YES' 'PartitionName=users Nodes=n1 DisableRootJobs=YES'
}

edit() { config_add "$@" && scontrol reconfigure; }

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
    edit JobCompType=jobcomp/script "JobCompLoc=$PWD/script"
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
    edit JobCompType=jobcomp/script "JobCompLoc=$PWD/script" "MailProg=$PWD/script"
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
    edit "JobCompLoc=$PWD/log"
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

test_address_space_follows_memory() {
    sbatch -Q --wait --mem=200 -o limit --wrap 'ulimit -H -v'
    expect 307200 cat limit
    expect 153600 srun --mem=100 sh -c 'ulimit -H -v'
}

test_submissions_that_a_site_refuses() {
    refused 1 'has 4 tasks, and may have 1 to 3' sbatch -a 1-4 --wrap true
    ((EUID != 0)) || refused 1 'keeps root out of partition users' sbatch -p users --wrap true
    edit JobSubmitPlugins=require_timelimit
    refused 1 'requires a time limit' sbatch --wrap true
    sbatch -Q --wait -t 1 --wrap true
}

test_a_job_outlasts_its_command_by_the_inactive_limit() {
    gate started
    salloc -Q sh -c 'echo "$SLURM_JOB_ID" >job; echo >started' &
    eventually test -s job
    kill -STOP $!
    crash controller
    revive
    eventually sinfo
    await_end "$(<job)"
    await_gate started
    kill -KILL $!
    expect_match 'started it for 2 s' drover why "$(<job)"
}

test_a_default_binding() {
    edit TaskPluginParam=Cores,Verbose
    eventually refused 0 'cpu-bind=MASK' srun true
}

test_mail_for_each_occasion() {
    printf '#!/bin/sh\necho "$SLURM_JOB_MAIL_TYPE|$SLURM_JOB_NAME|$2|$3" >>%s/letters\n' "$PWD" >"$LAB/mail"
    chmod +x "$LAB/mail"
    gate running
    job=$(submit -J '-a `id`' --mail-type=ALL --mail-user=ada --wrap 'echo >running; sleep 600')
    await_gate running
    scontrol requeuehold "$job"
    eventually grep -q "^Requeued|-a \`id\`|Slurm Job_id=$job Name=-a \`id\` Requeued, Run time .*|ada\$" letters
    orphan=$(submit -d "afterok:$job" --mail-type=INVALID_DEPEND --wrap true)
    scancel "$job"
    eventually grep -q "^Invalid dependency|.*Job_id=$orphan " letters
    eventually grep -q "Job_id=$job .*CANCELLED" letters

    each=$(submit -a 1-2 --mail-type=END,ARRAY_TASKS --wrap true)
    eventually expect 2 grep -c "^Ended|.*Array Task Job_id=${each}_[12] ([0-9]*) Name=wrap Ended, Run time " letters
}

test_an_array_is_mailed_as_one() {
    printf '#!/bin/sh\necho "$2|$SLURM_JOB_ID $SLURM_JOB_USER $SLURM_JOB_STATE $SLURM_JOB_WORK_DIR" >>%s/letters\n' "$PWD" >"$LAB/mail"
    chmod +x "$LAB/mail"
    # The last task to end is one that completes.
    job=$(submit -a 0-2%1 --mail-type=ALL --wrap 'exit $((2 - SLURM_ARRAY_TASK_ID))')
    whole="Slurm Array Summary Job_id=${job}_* ($job) Name=wrap" facts="$job $(id -un)"
    eventually expect "$whole Began|$facts RUNNING $PWD
$whole Failed, Mixed, ExitCode [0-2]|$facts FAILED $PWD" sort letters
    submit -a 3-4 --mail-type=END --wrap 'exit $SLURM_ARRAY_TASK_ID'
    eventually grep -qF 'Ended, FAILED, ExitCode [3-4]|' letters
    scancel "$(submit -H -a 1-3 --mail-type=END --wrap true)"
    eventually grep -qF 'Ended, CANCELLED, ExitCode [0-0]|' letters
}

test_a_wckey_must_be_the_users() {
    needs_root
    edit AccountingStorageEnforce=wckeys
    refused 1 'Invalid wckey specification' sbatch --wckey=maps --wrap true
    sacctmgr -iQ modify user root set WCKeys=maps,soil DefaultWCKey=soil
    job=$(submit -H --wrap true)
    expect '*soil' field "$job" WCKey
    refused 1 'only: maps,soil' scontrol update job "$job" WCKey=rock
    expect maps field "$(submit -H --wckey=maps --wrap true)" WCKey
}

# The sensors are files in the test's own mount namespace.
test_energy_is_counted_across_a_wrap() {
    needs_root
    local zone=/sys/class/powercap/intel-rapl:0 meter=/sys/class/hwmon/hwmon0/device joules
    # A sanitized srun needs more address space than VSizeFactor leaves it.
    edit AcctGatherEnergyType=acct_gather_energy/rapl VSizeFactor=0
    mount -t tmpfs sensors /sys/class
    trap 'umount /sys/class; config_restore' EXIT
    mkdir -p $zone $zone:0 $meter
    echo package-0 >$zone/name
    echo core >$zone:0/name
    echo 5000000000 >$zone/max_energy_range_uj
    echo 4000000000 | tee $zone/energy_uj >$zone:0/energy_uj
    job=$(submit --wait --wrap "echo 4900000000 | tee $zone/energy_uj >$zone:0/energy_uj
        srun sh -c 'echo 500000000 >$zone/energy_uj'; ! srun -l -o /proc/x%n true")
    expect "$(lines '1.50K|1500' '1.50K|1500' '600|600' '0|0')" sacct -nP -j "$job" -o ConsumedEnergy,ConsumedEnergyRaw

    echo power_meter >$meter/name
    echo 1000000000 >$meter/power1_average
    echo AcctGatherEnergyType=acct_gather_energy/ipmi >>"$LAB/slurm.conf"
    scontrol reconfigure 2>/dev/null
    job=$(submit --wait --wrap 'sleep 1')
    (($(sacct -nXP -j "$job" -o ConsumedEnergyRaw) >= 100))
    joules=$(sacct -anXP -S now-1hours -o ElapsedRaw,ConsumedEnergyRaw | awk -F'|' '$1 { sum += $2 } END { print sum }')
    expect "$joules" sreport -nP cluster utilization start=now-1hours end=now+1hours format=energy
}

# The service's file is in the test's own mount namespace.
test_pam_sets_the_limits_of_a_job() {
    needs_root
    edit UsePAM=1 VSizeFactor=0
    mount -t tmpfs -o mode=755 pam /etc/pam.d
    trap 'umount /etc/pam.d; config >"$LAB/slurm.conf"; scontrol reconfigure' EXIT
    lines 'ada - nofile 300' 'ada soft msgqueue 1000' >limits.conf
    lines 'session required pam_succeed_if.so quiet user != bob' \
        "session required pam_limits.so conf=$PWD/limits.conf" >/etc/pam.d/slurm
    chmod 1777 .
    as ada sbatch -Q --wait -o out --wrap 'bash -c "ulimit -Hn; ulimit -Sq"; srun bash -c "ulimit -Sn"'
    expect '300 1000 300' words cat out
    job=$(as bob sbatch --parsable --wrap true)
    eventually expect_match 'opens no session for bob' drover why "$job"
    eventually expect idle sinfo -h -p main -o %T
}

test_the_default_command_of_salloc() {
    edit 'SallocDefaultCommand="echo job $SLURM_JOB_ID"'
    expect_match '^job [0-9]+$' salloc -Q
}

test_a_job_may_try_every_partition() {
    edit JobSubmitPlugins=all_partitions 'PartitionName=more Nodes=n1' 'PartitionName=shut Nodes=n1 State=INACTIVE'
    expect_match '^main,(users,)?more$' field "$(submit -H --wrap true)" Partition
    expect more field "$(submit -H -p more --wrap true)" Partition
    queue_empty
}

test_an_unknown_preference_may_be_passed_over() {
    refused 1 'nowhere' sbatch --prefer=nowhere --wrap true
    edit SchedulerParameters=ignore_prefer_validation
    sbatch -Q --wait --prefer=nowhere --wrap true
}

test_a_partition_may_keep_its_state() {
    edit ReconfigFlags=KeepPartState
    scontrol update PartitionName=users State=DRAIN MaxTime=5
    scontrol reconfigure
    expect 'drain infinite' sinfo -h -p users -o '%a %l'
}
