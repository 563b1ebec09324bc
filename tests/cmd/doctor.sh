# drover doctor, on a healthy host and with each fault that it knows.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
AccountingStoragePass=hunter2 # and the old one was swordfish
# root's is correct-horse
NodeName=n[1-2] CPUs=1 RealMemory=1000
PartitionName=main Nodes=n[1-2] Default=YES
END
}

# shellcheck source=tests/harness/staging.bash
source "$TESTS/harness/staging.bash"

restarted() {
    crash "$1"
    (
        (($# == 1)) || export "${@:2}"
        revive
    )
    eventually srun -I -w "$1" true
    await_release
}

test_a_healthy_host_passes_with_a_job_on_each_node() {
    SLURM_JOB_ID=999 drover doctor >report
    expect_match 'ok +controller.*a trial job ran on n1.*a trial job ran on n2.*Found no problem' cat report
    expect 'COMPLETED COMPLETED' words sacct -nX --name=drover-doctor -o state
    drover doctor --no-job >/dev/null
    expect 'COMPLETED COMPLETED' words sacct -nX --name=drover-doctor -o state
    ((EUID != 0)) || expect_match 'key was not checked.*ran on n1' as ada drover doctor
}

test_a_busy_node_is_no_problem() {
    await_start "$(submit -w n1 --wrap 'exec sleep 300')"
    expect_match 'none was tried on n1.*ran on n2' drover doctor
}

test_a_host_with_no_daemon_is_told_what_to_start() {
    refused 1 "no controller or agent runs in $PWD.*fix: .*drover up" env DROVER_RUN_DIR="$PWD" drover doctor
}

test_each_fault_comes_with_its_fix() {
    chmod o+r "$CLUSTER/cluster.key"
    echo 'KilWait=3' >>"$LAB/slurm.conf"
    scontrol update NodeName=n1 State=DRAIN Reason=fan
    crash n2
    drover doctor >report || echo "exit $?" >>report
    chmod o-r "$CLUSTER/cluster.key"
    config >"$LAB/slurm.conf"
    scontrol update NodeName=n1 State=RESUME
    revive
    expect_match 'PROBLEM +key: .*chmod o=' cat report
    expect_match 'PROBLEM +configuration: .*slurm.conf:7.*KilWait' cat report
    expect_match 'drover-agent no longer answers.*fix: read why in .*n2/agent.log' cat report
    expect_match 'node n1: it is drained: fan.*NodeName=n1 State=RESUME' cat report
    expect_match 'Found 4 problems.*exit 1' cat report
    eventually srun -I -w n2 true
}

test_a_spool_that_runs_no_script_is_found() {
    needs_root
    local spool=$CLUSTER/nodes/n2/spool
    mount --bind -o noexec "$spool" "$spool"
    refused 1 'n2/spool is mounted noexec' drover doctor --no-job
    umount --lazy "$spool"
}

test_what_is_not_enforced_is_said() {
    echo ConstrainSwapSpace=no >"$LAB/cgroup.conf"
    scontrol reconfigure
    restarted n2 DROVER_WITHOUT=cgroups
    expect_match 'not enforced: ConstrainSwapSpace is off.*on n2, memory and swap are not limited' drover doctor
    rm "$LAB/cgroup.conf"
    scontrol reconfigure
    restarted n2
}

test_a_clock_ten_minutes_off_is_only_mentioned() {
    local helpers=${RAW_COMMAND:-$TESTS/../build/release/tests/harness/raw-command} job
    local slow=("LD_PRELOAD=${helpers%/*}/libslow-clock.so" "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0")
    restarted n2 "${slow[@]}"
    job=$(submit -w n2 -t 1 --wrap 'srun true')
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    expect_match '^ *[0-9]{1,2} *$' sacct -nX -j "$job" -o elapsedraw
    expect_match "ran on n2.*clock: up to (59|60|61)[0-9] s off the controller's on n2" drover doctor
    expect_match "this host's is (59|60)[0-9] s behind" env "${slow[@]}" drover doctor --no-job
    restarted n2
}

test_a_bundle_has_the_facts_and_no_secret() {
    submit -H -J project-falcon --export=ALL,WORD=opensesame --wrap 'echo mellon' >/dev/null
    echo 'cannot reach postgresql://drover:letmein@db' >>"$CLUSTER/nodes/n1/agent.log"
    WORD=opensesame drover doctor --no-job --bundle >/dev/null
    expect 600 stat -c %a drover-bundle.txt
    expect_match 'controls the cluster test.*AccountingStoragePass \[left out\].*NodeName=n2 .*JobHeldUser' cat drover-bundle.txt
    expect_match 'cannot reach postgresql:// \[left out\]' cat drover-bundle.txt
    refused 1 '^$' grep -E 'hunter2|swordfish|correct-horse|letmein|opensesame|mellon|falcon' drover-bundle.txt
    refused 1 'cannot create drover-bundle.txt: File exists' drover doctor --no-job --bundle
}
