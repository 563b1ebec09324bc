# Commands within a job wait for an agent, the controller or the store, and say why.

config() { lines ClusterName=test KillWait=1 'NodeName=n[1-2] CPUs=4 RealMemory=4000' 'PartitionName=main Nodes=ALL Default=YES'; }

# job_with SCRIPT [OPTION...]: starts a job on n1 that runs the script once the gate `go` is opened.
job_with() {
    gate started go
    job=$(submit -w n1 -o out "${@:2}" --wrap "echo >started; read -r _ <go; $1")
    await_gate started
}

test_srun_and_sbcast_wait_for_the_controller() {
    echo data >file
    job_with 'srun --overlap echo stepped & sbcast file copy; wait $!'
    crash controller
    open_gate go
    eventually grep -q '^srun: waiting for the controller: .*cannot reach' out
    eventually grep -q '^sbcast: waiting for the controller' out
    revive
    timeout "$PATIENCE" drover wait "$job"
    grep -qx stepped out
    expect data cat copy
}

test_srun_waits_for_its_own_agent() {
    job_with 'srun echo stepped'
    crash n1
    open_gate go
    eventually grep -q '^srun: waiting for the controller: .*agent.sock' out
    revive
    timeout "$PATIENCE" drover wait "$job"
    grep -qx stepped out
}

test_immediate_does_not_wait() {
    job_with 'srun --immediate=2 echo stepped; echo "exit $?"'
    crash controller
    open_gate go
    eventually grep -qx 'exit 1' out
    revive
    eventually sinfo
    await_end "$job"
    expect 0 awk '/^stepped/ { n++ } END { print n + 0 }' out
}

# The second srun, with --immediate, shows that the time for a launch has passed.
test_a_step_waits_for_the_agent_of_another_node() {
    job_with 'srun --overlap echo stepped & srun -I --overlap -N1 -n1 -w n2 true; echo "exit $?"; wait $!' -N2
    crash n2
    open_gate go
    eventually grep -q '^srun: n2 cannot be reached' out
    eventually grep -qx 'exit 1' out
    revive
    timeout "$PATIENCE" drover wait "$job"
    expect 2 grep -cx stepped out
}

test_salloc_waits_to_report_how_its_job_ended() {
    gate started go
    # shellcheck disable=SC2016 # The job's shell expands it.
    salloc sh -c 'echo "$SLURM_JOB_ID" >job; echo >started; read -r _ <go' 2>said &
    await_gate started
    crash controller
    open_gate go
    eventually grep -q '^salloc: waiting for the controller' said
    revive
    wait $!
    await_end "$(<job)"
    expect 'COMPLETED|0:0' outcome "$(<job)"
}
