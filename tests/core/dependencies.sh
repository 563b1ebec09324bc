# Jobs that wait for other jobs.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
MinJobAge=2
NodeName=n1 CPUs=8 RealMemory=4000
PartitionName=main Nodes=n1 Default=YES
END
}

reason() { squeue -h -j "$1" -o %r; }
completes() { await_end "$1" && expect 'COMPLETED|0:0' outcome "$1"; }
is_forgotten() { refused 1 'Invalid job id specified' squeue -t all -j "$1"; }

test_each_kind_follows_its_outcome() {
    local failing ok not_ok any
    failing=$(submit -H --wrap 'exit 3')
    ok=$(submit -d "afterok:$failing" --wrap true)
    not_ok=$(submit -d "afternotok:$failing" --wrap true)
    any=$(submit -d "afterany:$failing" --wrap true)
    expect "Dependency afterany:$failing(unfulfilled)" squeue -h -j "$any" -o '%r %E'
    scontrol release "$failing"
    completes "$not_ok"
    completes "$any"
    expect DependencyNeverSatisfied reason "$ok"
    expect_match "job $failing .*FAILED" scontrol show job "$ok"
}

test_comma_needs_all_and_question_mark_one() {
    local running held every either
    running=$(submit --wrap 'sleep 300')
    held=$(submit -H --wrap true)
    every=$(submit -d "after:$running,afterok:$held" --wrap true)
    either=$(submit -d "afterok:$held?after:$running" --wrap true)
    completes "$either"
    expect Dependency reason "$every"
    scontrol release "$held"
    completes "$every"
}

test_job_that_has_left_the_queue_is_found_in_history() {
    local good bad
    bad=$(submit --wait --wrap false) && return 1
    good=$(submit --wait --wrap true)
    eventually is_forgotten "$good"
    completes "$(submit -d "afterok:$good" --wrap true)"
    expect DependencyNeverSatisfied reason "$(submit -d "afterok:$bad" --wrap true)"
}

test_hopeless_job_is_cancelled_on_request() {
    local failing job
    failing=$(submit -H --wrap false)
    job=$(submit -d "afterok:$failing" --kill-on-invalid-dep=yes --wrap true)
    scontrol release "$failing"
    await_end "$job"
    expect_match '^CANCELLED' outcome "$job"
}

test_aftercorr_pairs_tasks() {
    local first second
    first=$(submit -a 0-1 --wrap 'exit $SLURM_ARRAY_TASK_ID')
    second=$(submit -a 0-1 -d "aftercorr:$first" --wrap true)
    eventually expect 'COMPLETED|0:0' outcome "${second}_0"
    eventually expect DependencyNeverSatisfied reason "${second}_1"
}

test_singleton_waits_for_its_namesake() {
    gate go
    submit -J same --wrap 'read -r _ <go'
    local second
    second=$(submit -J same -d singleton --wrap true)
    completes "$(submit -J other -d singleton --wrap true)"
    expect Dependency reason "$second"
    open_gate go
    completes "$second"
}

test_dependency_is_changed_but_never_into_a_circle() {
    local first second
    first=$(submit -H --wrap true)
    second=$(submit -d "afterok:$first" --wrap true)
    refused 1 'Circular job dependency' scontrol update JobId="$first" Dependency="afterok:$second"
    scontrol update JobId="$second" Dependency=
    completes "$second"
}

test_bad_dependencies_are_refused() {
    local list
    for list in sometime:1 afterok:9999999 afterok:x; do
        refused 1 'submission failed: Job dependency problem' sbatch -d "$list" --wrap true
    done
}

test_a_dependency_names_a_range_of_tasks() {
    array=$(stay -H -a 1-20000)
    job=$(stay -d "afterok:${array}_[1-2,5]:${array}_2")
    expect "afterok:${array}_1(unfulfilled),afterok:${array}_2(unfulfilled),afterok:${array}_5(unfulfilled)" \
        squeue -h -t all -j "$job" -o %E
    refused 1 'wait for the whole array' sbatch -d "afterok:${array}_[1-20000]" --wrap true
    refused 1 'Job dependency problem' sbatch -d "afterok:${array}_[2-1]" --wrap true
}
