# Job arrays: their indexes, their throttles, and acting on some of their tasks.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
NodeName=n1 CPUs=8 RealMemory=4000
PartitionName=main Nodes=n1 Default=YES
END
}

tasks() { squeue -h -j "$1" -t "$2" -o %K | sort -n | xargs; }

test_each_task_knows_its_place() {
    local job
    job=$(submit --wait -a 2-11:4 -o 'out-%2a' --wrap \
        'echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT $SLURM_ARRAY_TASK_MAX')
    expect "$job 2 3 10"$'\n'"$job 6 3 10"$'\n'"$job 10 3 10" cat out-02 out-06 out-10
}

test_wait_returns_the_highest_exit_code() {
    refused 42 '^$' sbatch -Q --wait -a 0,1,42%1 --wrap 'touch ran-$SLURM_ARRAY_TASK_ID; exit $SLURM_ARRAY_TASK_ID'
    expect 'ran-0 ran-1 ran-42' echo ran-*
}

test_high_indexes_and_millions_of_tasks_are_accepted() {
    expect 1001-1002 tasks "$(submit -H -a 1001-1002 --wrap true)" PD
    expect 1-2000000%50 tasks "$(submit -H -a 1-2000000%50 --wrap true)" PD
}

test_bad_arrays_are_refused() {
    local indexes
    for indexes in 5-2 1-x 1-4:0 0-10000000; do
        refused 1 'Invalid job array specification' sbatch -a "$indexes" --wrap true
    done
}

test_throttle_holds_tasks_back_until_it_is_raised() {
    gate go-{1..4}
    local job
    job=$(submit -a 1-4%1 --wrap 'read -r _ <go-$SLURM_ARRAY_TASK_ID')
    eventually expect JobArrayTaskLimit squeue -h -j "$job" -t PD -o %r
    expect 1 tasks "$job" R
    open_gate go-1
    eventually expect 2 tasks "$job" R
    scontrol update JobId="$job" ArrayTaskThrottle=3
    eventually expect '2 3 4' tasks "$job" R
}

test_some_tasks_are_cancelled_or_released() {
    local job
    job=$(submit -H -a 1-9 --wrap true)
    scancel "${job}_3" "${job}_[5-7]"
    expect 1-2,4,8-9 tasks "$job" PD
    scontrol release "${job}_4"
    eventually expect 'COMPLETED|0:0' outcome "${job}_4"
    expect 1-2,8-9 tasks "$job" PD
}

test_configured_size_is_named_when_it_is_hit() {
    echo MaxArraySize=100 >>"$LAB/slurm.conf"
    scontrol reconfigure
    sbatch -H -a 99 --wrap true
    refused 1 'MaxArraySize=100.*Invalid job array specification' sbatch -a 100 --wrap true
    config >"$LAB/slurm.conf"
    scontrol reconfigure
}
