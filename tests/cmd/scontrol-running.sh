# scontrol's commands on the processes of jobs that run or are ending.

config() {
    lines ClusterName=test KillWait=300 DefMemPerCPU=100 FirstJobId=770001 SelectTypeParameters=CR_CPU_Memory \
        'NodeName=n[1-2] CPUs=4 RealMemory=4000' 'PartitionName=hour Nodes=ALL Default=YES MaxTime=60'
}

test_notify_and_wait_job() {
    gate started
    job=$(submit -H -o out --wrap 'echo >started; exec sleep 300')
    refused 1 disabled scontrol notify "$job" early
    scontrol release "$job"
    refused 0 "Nodes are ready for job $job" scontrol wait_job "$job"
    await_gate started
    scontrol notify "$job" hello there
    eventually grep -q 'hello there$' out
    scancel "$job"
    await_end "$job"
    refused 1 'no longer running' scontrol wait_job "$job"
    refused 1 'Problem running job 9' scontrol wait_job 9
}

test_listpids() {
    needs_root
    gate started
    # shellcheck disable=SC2016
    job=$(submit --wrap 'echo $$ >script; srun sh -c "echo \$\$ >task; echo >started; exec sleep 300"')
    await_gate started
    expect "PID JOBID STEPID LOCALID GLOBALID $(<task) $job 0 0 0" words scontrol listpids "$job.0"
    expect_match "$(<script) +$job +batch +0 +0" scontrol listpids "$job"
    refused 1 'no steps for job 9' scontrol listpids 999999999
    expect_match "^Slurm JobId=$job ends at [A-Za-z0-9: ]{24}"$'\n''Job remaining time is 3[0-9]{3} seconds$' \
        scontrol pidinfo "$(<task)"
    refused 1 'Failed to locate job' scontrol pidinfo 1
}

test_completing_jobs() {
    gate up stop
    local job
    expect '' scontrol completing
    job=$(submit -w n2 --wrap 'trap "" TERM; echo >up; read -r _ <stop')
    await_gate up
    scancel "$job"
    expect_match "^JobId=$job EndTime=[0-9T:-]{19} CompletingTime=00:[0-9:]{5} Nodes\(COMPLETING\)=n2 $" scontrol completing
    expect '["CANCELLED","COMPLETING"]' jq -c '.jobs[].job_state' < <(squeue --json -j "$job")
    open_gate stop
}
