# Jobs and steps that end while a daemon is away keep their true states and end times.

config() {
    cat <<END
ClusterName=test
KillWait=1
DefMemPerCPU=100
NodeName=n[1-2] CPUs=4 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
END
}

OUTAGE_SECONDS=5

# A task that waits at the gate NAME, notes the time in NAME.end and exits with STATUS.
task() { echo "touch $1.start; cat $1 >/dev/null; date +%s >$1.end; exit ${2:-0}"; }

# Lets these tasks end, and stays away for a while longer.
outage_pass() {
    local name
    for name; do
        open_gate "$name"
        eventually test -s "$name.end"
    done
    sleep "$OUTAGE_SECONDS" # The fault itself.
    return_time=$(date +%s)
}

ended_before_return() {
    local end
    for end in $(SLURM_TIME_FORMAT=%s sacct -nP -j "$1" -o end); do
        ((end < return_time - 1)) || fail "job $1 ended at $end, and the outage at $return_time"
    done
}

test_steps_end_without_a_controller() {
    gate good bad
    good=$(submit -w n1 --wrap "srun sh -c '$(task good)'")
    bad=$(submit -w n1 --wrap "srun sh -c '$(task bad 3)'; true")
    eventually test -e good.start -a -e bad.start
    crash controller
    outage_pass good bad
    revive
    eventually squeue
    await_end "$good" "$bad"
    expect 'COMPLETED|0:0' sacct -nP -j "$good.0" -o state,exitcode
    expect 'FAILED|3:0' sacct -nP -j "$bad.0" -o state,exitcode
    expect 'COMPLETED|3:0' sacct -nXP -j "$bad" -o state,derivedexitcode
    expect_match '^[1-9]' sacct -nP -j "$bad.0" -o maxrss
    ended_before_return "$bad.0"
}

test_a_step_ends_with_its_job_without_an_agent() {
    gate step script
    job=$(submit -w n1 --wrap "srun sh -c '$(task step 3)' & $(task script)")
    eventually test -e step.start
    crash n1
    open_gate step
    eventually test -s step.end
    outage_pass script
    revive
    await_end "$job"
    expect 'FAILED|3:0' sacct -nP -j "$job.0" -o state,exitcode
    ended_before_return "$job.0"
}

pause_is_not_charged() {
    gate "$1-paused"
    job=$(submit -w n1 --wrap "$(task "$1-paused")")
    eventually test -e "$1-paused.start"
    kill -STOP "$(daemon_pid "$1")"
    outage_pass "$1-paused"
    kill -CONT "$(daemon_pid "$1")"
    await_end "$job"
    ended_before_return "$job"
}

test_a_pause_of_the_controller_is_not_charged() { pause_is_not_charged controller; }
test_a_pause_of_the_agent_is_not_charged() { pause_is_not_charged n1; }

# The new agent's link waits for the controller in its handshake.
test_an_ending_outlasts_a_new_link() {
    gate relinked
    job=$(submit -w n1 --wrap "$(task relinked)")
    eventually test -e relinked.start
    crash n1
    kill -STOP "$(daemon_pid controller)"
    revive
    eventually daemon_lives n1
    outage_pass relinked
    kill -CONT "$(daemon_pid controller)"
    await_end "$job"
    ended_before_return "$job"
}

test_srun_in_a_script_waits_for_no_paused_controller() {
    gate inner
    job=$(submit -w n1 --wrap "srun sh -c '$(task inner)'")
    eventually test -e inner.start
    kill -STOP "$(daemon_pid controller)"
    OUTAGE_SECONDS=8 outage_pass inner # srun spends two of them waiting.
    kill -CONT "$(daemon_pid controller)"
    await_end "$job"
    expect 'COMPLETED|0:0' sacct -nP -j "$job.0" -o state,exitcode
    ended_before_return "$job"
}

# commands_end_during NAME LEAVE RETURN
commands_end_during() {
    gate "$1-srun" "$1-salloc"
    srun -J "$1-srun" sh -c "$(task "$1-srun")" &
    salloc -J "$1-salloc" sh -c "$(task "$1-salloc" 3)" &
    eventually test -e "$1-srun.start" -a -e "$1-salloc.start"
    run=$(squeue -hn "$1-srun" -o %i) allocation=$(squeue -hn "$1-salloc" -o %i)
    $2
    outage_pass "$1-srun" "$1-salloc"
    $3
    wait
    await_end "$run" "$allocation"
    expect 'COMPLETED|0:0' outcome "$run"
    expect 'FAILED|3:0' outcome "$allocation"
    ended_before_return "$run"
    ended_before_return "$allocation"
}

test_commands_end_during_a_pause() {
    commands_end_during pause "kill -STOP $(daemon_pid controller)" "kill -CONT $(daemon_pid controller)"
}

test_commands_end_without_a_controller() { commands_end_during crash 'crash controller' revive; }
