# salloc: the command that it runs, and the allocation that lasts as long.
# shellcheck disable=SC2016 # The commands expand their own variables.

# start SCRIPT OPTION...: runs salloc in the background until its command is up. Sets $salloc and $job.
start() {
    rm -f up && gate up
    salloc "${@:2}" sh -c 'echo $SLURM_JOB_ID >job; echo >up; '"$1" >out 2>errors &
    salloc=$!
    await_gate up
    job=$(<job)
}

test_command_runs_here_with_the_allocation_and_decides_its_outcome() {
    refused 6 'Granted job allocation.*Relinquishing' salloc -w 'n[1-2]' --ntasks-per-node=3 sh -c '
        echo $SLURM_JOB_ID >job
        echo $SLURM_JOB_NAME $SLURM_JOB_NODELIST $SLURM_NTASKS ${SLURM_PROCID-none} >out; exit 6'
    expect 'interactive n[1-2] 6 none' cat out
    await_end "$(<job)"
    expect 'FAILED|6:0' outcome "$(<job)"
}

test_options_come_from_variables_and_not_from_an_outer_job() {
    SALLOC_PARTITION=short expect short salloc -Q printenv SLURM_JOB_PARTITION
    expect none salloc -Q -n2 salloc -Q sh -c 'echo ${SLURM_NTASKS-none}'
    expect / salloc -Q -D / pwd
}

test_shell_is_the_default_command() {
    SHELL=/bin/sh expect interactive salloc -Q <<<'echo $SLURM_JOB_NAME'
}

test_failures_of_the_command_and_of_the_request() {
    refused 1 'cannot run "no-such-program"' salloc no-such-program
    refused 1 '^$' salloc -Q sh -c 'kill -TERM $$'
    refused 0 '^$' salloc -Q sh -c 'kill -KILL $$'
    refused 1 'Job submit/allocate failed: Invalid partition' salloc -p none true
    refused 1 'runs nothing' salloc --no-shell true
    refused 255 'unrecognized option' salloc --label true
}

test_no_shell_leaves_the_allocation() {
    job=$(salloc --no-shell -w n2 --exclusive 2>&1 | sed -n 's/^salloc: Granted job allocation //p')
    expect n2 srun --jobid="$job" printenv SLURMD_NODENAME
    expect 'no-shell RUNNING' squeue -h -j "$job" -o '%j %T'
    refused 1 'Pending job allocation.*has been revoked.*nodes are busy' salloc -I2 -w n2 true
    expect "$job" squeue -h -o %i -t PD,R
}

test_revocation_spares_the_command_unless_asked() {
    gate go
    start 'read -r _ <go; echo alive'
    scancel "$job"
    eventually grep "Job allocation $job has been revoked" errors
    open_gate go
    wait $salloc
    expect alive cat out

    start 'exec sleep 300' --kill-command=USR1
    scancel "$job"
    wait $salloc && fail 'salloc succeeded'
    grep -q revoked errors
}

test_killed_salloc_ends_its_allocation() {
    gate go
    for signal in KILL HUP TERM; do
        start 'read -r _ <go'
        kill -$signal $salloc
        await_end "$job"
        [[ $signal != KILL ]] || open_gate go
    done
}

test_allocation_outlives_a_restart_of_the_controller() {
    gate go
    start 'read -r _ <go; srun echo ran'
    crash controller
    revive
    open_gate go
    wait $salloc
    expect ran cat out
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
}

test_job_ends_with_a_command_that_goes_right_after_submitting() {
    needs_root
    local socket
    for socket in run/controller.sock nodes/n1/run/agent.sock; do
        expect ok raw_request "$CLUSTER/$socket" ask 0 submit .token=16 .kind=ATTENDED \
            .spec.terms.name=orphan .spec.details.work_dir=/
        eventually expect '' squeue -h -n orphan
    done
    expect 'CANCELLED CANCELLED' words sacct -nXP --name orphan -o state
}

test_memory_binding_is_the_default_of_the_steps() {
    expect none salloc -Q --mem-bind=none srun printenv SLURM_MEM_BIND_TYPE
    sbatch -QW -o out --export=NIL --mem-bind=none --wrap "$(command -v srun) printenv SLURM_MEM_BIND_TYPE"
    expect none cat out
    refused 1 sideways sbatch --mem-bind=sideways --wrap true
}

test_the_default_command_of_salloc() {
    config_apply 'SallocDefaultCommand="echo job $SLURM_JOB_ID"'
    expect_match '^job [0-9]+$' salloc -Q
}

test_a_job_outlasts_its_command_by_the_inactive_limit() {
    config_apply InactiveLimit=2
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
