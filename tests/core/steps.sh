# Steps in the controller: waiting for one another, outliving a crash, and ending with their srun.
# shellcheck disable=SC2016 # The tasks expand their own variables.

allocate() {
    local job
    job=$(submit "$@" --wrap 'sleep 300')
    await_start "$job"
    echo "$job"
}

step_outcome() { sacct -nP -j "$1" -o state,exitcode; }

test_a_waiting_step_is_told_which_step_holds_what() {
    local job holder waiter
    job=$(allocate -w n1 -n2)
    gate up release
    srun --jobid="$job" -n1 -J holder sh -c 'echo >up; read -r _ <release; echo holder >>order' &
    holder=$!
    await_gate up
    srun --jobid="$job" -n1 sh -c 'echo waiter >>order' 2>waiter.err &
    waiter=$!
    eventually grep -F "step $job.0 (holder) holds 2 CPUs on n1" waiter.err
    refused 1 'Requested nodes are busy' srun --jobid="$job" -n1 --immediate=1 true
    srun --jobid="$job" -n1 --overlap sh -c 'echo overlapper >>order'
    open_gate release
    wait "$holder"
    wait "$waiter"
    expect 'overlapper holder waiter' words cat order
}

test_steps_outlive_a_crash_of_the_controller() {
    local job holder waiter
    job=$(allocate -w n1 -n2)
    gate up release
    srun --jobid="$job" -n1 sh -c 'echo >up; read -r _ <release; echo held' >holder.out &
    holder=$!
    await_gate up
    srun --jobid="$job" -n1 echo waited >waiter.out 2>waiter.err &
    waiter=$!
    eventually grep holds waiter.err
    crash controller
    revive
    eventually expect "$job.0" squeue -h --steps="$job.0" -o %i
    open_gate release
    wait "$holder"
    wait "$waiter"
    expect 'held waited' words cat holder.out waiter.out
    eventually expect 'COMPLETED|0:0' step_outcome "$job.1"
    expect 'COMPLETED|0:0' step_outcome "$job.0"
}

test_a_step_ends_when_its_srun_is_killed() {
    local job
    job=$(allocate -w n1 -n2)
    srun --jobid="$job" -n1 sh -c 'echo $$; exec sleep 300' >pid &
    eventually test -s pid # Once srun relays output, it attends the step.
    kill -KILL $!
    expect next timeout "$PATIENCE" srun -Q --jobid="$job" -n1 echo next
    is_dead "$(<pid)"
    expect_match '^CANCELLED' step_outcome "$job.0"
    expect RUNNING squeue -h -j "$job" -o %T
}

test_a_job_ends_when_its_srun_is_killed() {
    gate up
    srun -Q sh -c 'echo "$SLURM_JOB_ID" >job; echo >up; exec sleep 300' &
    await_gate up
    kill -KILL $!
    await_end "$(<job)"
    expect_match '^CANCELLED' outcome "$(<job)"
}

test_a_named_step_gives_its_tasks_that_name() {
    expect inner salloc -Q -J outer srun -J inner printenv SLURM_JOB_NAME
    expect inner salloc -Q -J outer srun -J inner --export=NONE /usr/bin/printenv SLURM_JOB_NAME
    expect outer salloc -Q -J outer srun printenv SLURM_JOB_NAME
}
