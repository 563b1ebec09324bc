# Nodes that start, fail, return and are rebooted. RebootProgram only restarts n1's agent.

config() {
    cat <<END
ClusterName=test
KillWait=1
SlurmdTimeout=3
RebootProgram=$LAB/reboot
TmpFS=/dev/shm
NodeName=n[1-2] CPUs=2 RealMemory=1000
NodeName=n3
PartitionName=main Nodes=n[1-2] Default=YES
PartitionName=plain Nodes=n3
END
}

# shellcheck source=tests/harness/staging.bash
source "$TESTS/harness/staging.bash"

state() { sinfo -h -n "$1" -o '%T %E'; }

# The stand-in waits at the gate `booting`, so that a test can look at a node that is away.
reboot_program_write() {
    gate booting
    cat >"$LAB/reboot" <<END
#!/bin/bash
mapfile -d '' agent <"/proc/\$PPID/cmdline"
kill -KILL "\$PPID"
read -r _ <"$PWD/booting"
rm "$CLUSTER/nodes/n1/spool/identity"
exec setsid --fork "\${agent[@]}" </dev/null >>"$LAB/revived.log" 2>&1
END
    chmod +x "$LAB/reboot"
}

test_a_failed_trial_launch_drains_the_node_until_one_works() {
    needs_root
    local spool=$CLUSTER/nodes/n2/spool
    crash n2
    mount --bind -o noexec "$spool" "$spool"
    revive
    eventually expect_match '^drained Its trial launch failed: .*spool/trial.*Permission denied' state n2
    expect_match 'trial launch failed' why n2
    crash n2
    umount --lazy "$spool"
    revive
    eventually expect 'idle none' state n2
    sbatch -Q --wait -w n2 --wrap true
}

test_a_silent_node_loses_its_job_and_returns_unaided() {
    local job
    job=$(submit --wrap 'exec sleep 300')
    await_start "$job"
    expect n1 squeue -h -j "$job" -o %N
    kill -STOP "$(daemon_pid n1)"
    eventually expect 'RUNNING n2' squeue -h -j "$job" -o '%T %N'
    expect 'down* Not responding' state n1
    expect_match 'node n1 was silent' why "$job"
    kill -CONT "$(daemon_pid n1)"
    eventually expect 'idle none' state n1
}

test_a_reboot_waits_for_the_job_and_then_returns() {
    reboot_program_write
    gate go
    local old new
    old=$(submit -w n1 --wrap 'read -r _ <go')
    await_start "$old"
    scontrol reboot ASAP reason='new kernel' n1
    expect 'draining@ new kernel' state n1
    new=$(submit -w n1 --wrap true)
    open_gate go
    await_end "$old"
    expect 'reboot^ new kernel' state n1
    expect PENDING field "$new" JobState
    refused 1 'no reboot that is yet to be issued' scontrol cancel_reboot n1
    open_gate booting
    await_end "$new"
    expect 'COMPLETED|0:0' outcome "$new"
    expect 'idle none' state n1
}

test_an_administrators_drain_outlasts_a_reboot_unless_told_otherwise() {
    reboot_program_write
    scontrol update NodeName=n1 State=DRAIN Reason=fan
    scontrol reboot n1
    open_gate booting
    eventually expect 'drained fan' state n1
    scontrol reboot nextstate=DOWN reason=retired n1
    open_gate booting
    eventually expect_match 'State=DOWN\+DRAIN .*Reason=retired' scontrol show node n1
    scontrol reboot nextstate=RESUME n1
    open_gate booting
    eventually expect 'idle none' state n1
}

test_a_reboot_can_be_called_off() {
    await_start "$(submit -w n2 --wrap 'exec sleep 300')"
    scontrol reboot n2
    expect_match 'State=MIXED\+REBOOT_REQUESTED ' scontrol show node n2
    expect n2 sinfo -h -t reboot -o %N
    scontrol cancel_reboot n2
    expect 'mixed none' state n2
}

test_a_failing_reboot_program_is_the_reason() {
    ln -sf /bin/false "$LAB/reboot"
    scontrol reboot n2
    eventually expect_match 'RebootProgram failed: .*exited with 1' state n2
    scontrol update NodeName=n2 State=RESUME
    expect 'idle none' state n2
    rm "$LAB/reboot"
}

test_bad_reboots_are_refused() {
    refused 1 'needs a list of nodes' scontrol reboot ASAP
    refused 1 'not "nextstate=UP"' scontrol reboot nextstate=UP n1
    refused 1 'Invalid node name' scontrol reboot n9
    ((EUID != 0)) || refused 1 'Invalid user id' as ada scontrol reboot n1
}

test_a_node_with_no_realmemory_keeps_a_reserve() {
    local memory
    memory=$(sinfo -h -n n3 -o %m)
    local percent=$((memory / 100))
    expect_match "MemSpecLimit=$((percent * 5))[^0-9]" scontrol show node n3
}
