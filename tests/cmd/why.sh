# drover why and seff. What they say of a node's faults is in incidents.sh and node-life.sh.

# shellcheck disable=SC2016
# shellcheck source=tests/harness/staging.bash
source "$TESTS/harness/staging.bash"

test_a_job_in_line_is_told_who_is_in_its_way() {
    local holder first second
    holder=$(submit -w n1 -c8 -t 10 --wrap 'exec sleep 300')
    await_start "$holder"
    first=$(submit -w n1 -c8 -t 10 --wrap true)
    second=$(submit -w n1 -c8 -t 10 --wrap true)
    expect_match 'is RUNNING.*runs on n1, and may run until' why "$holder"
    expect_match "PENDING \(Resources\).*Asks for: 1 node, 8 CPUs.*Blocker: job $holder of .*Starts: later, expected at .* on n1" why "$first"
    expect_match 'PENDING \(Priority\).*Ahead: 1 job in main.*Starts: later' why "$second"
    expect_match 'Starts: never, unless jobs ahead of it end early' \
        why "$(submit -w n1 -c8 -t 5 --deadline=now+8minutes --wrap true)"
    expect_match "Node n1 is allocated.*8 of 8 CPUs.*Jobs: job $holder" why n1
}

test_later_is_told_from_never() {
    local held failed
    held=$(submit -H --wrap true)
    expect_match 'Starts: never, unless its owner runs scontrol release' why "$held"
    expect_match "Awaits: afterok:$held.*job $held, which cannot start: it is held Starts: never" why "$(submit -d "afterok:$held" --wrap true)"
    expect_match 'Starts: later.*not before 20' why "$(submit --begin=now+1hour --wrap true)"
    expect_match 'MaxTime.*Starts: never' why "$(submit -p short -t 60 --wrap true)"

    failed=$(submit -H --wrap 'exit 3')
    local orphan
    orphan=$(submit -d "afterok:$failed" --wrap true)
    scontrol release "$failed"
    await_end "$failed"
    expect_match "Cause: .*$failed.*FAILED.*Starts: never" why "$orphan"
}

# verdicts JOB...: whether each starts later or never.
verdicts() { drover why "$@" | sed -n 's/^ *Starts: *\([a-z]*\).*/\1/p' | xargs; }

test_a_chain_is_followed_to_its_first_job() {
    local first second third either
    gate fail
    first=$(submit --wrap 'read -r _ <fail; exit 1')
    second=$(submit -d "afterok:$first" --wrap true)
    third=$(submit -d "afterany:$second" -a 1-3 --wrap true)
    local jobs=("$second" "${third}_2" "$(submit -d "afterok:$third" --wrap true)")
    either=$(submit -d "afterok:$third?after:$(submit --begin=now+1hour --wrap true)" --wrap true)
    expect 'later later later later' verdicts "${jobs[@]}" "$either"
    open_gate fail
    await_end "$first"
    expect 'never never never later' verdicts "${jobs[@]}" "$either"
    expect_match "waits for job $second, which cannot start" why "${jobs[2]}"
}

test_other_dependencies_that_cannot_be_met() {
    local running array doomed
    running=$(occupy)
    expect never verdicts "$(submit -d "afterok:$running,afternotok:$running" --wrap true)"
    submit -H -J twin --wrap true
    expect never verdicts "$(submit -J twin -d singleton --wrap true)"
    array=$(submit -a 1-2 --wrap 'test "$SLURM_ARRAY_TASK_ID" = 2 && exec sleep 300')
    await_end "${array}_1"
    expect 'never later' verdicts "$(submit -d "afterok:$array" --wrap true)" "$(submit -d "afterany:$array" --wrap true)"
    doomed=$(submit -H -t 1 --deadline=now+1hour --wrap true)
    expect 'never later' verdicts "$(submit -d "afterok:$doomed" --wrap true)" "$(submit -d "afterany:$doomed" --wrap true)"
}

test_a_job_that_waits_is_told_what_bars_it_after_that() {
    local running
    running=$(occupy)
    expect_match 'partition short allows.*Starts: never' why "$(submit -d "afterok:$running" -p short -t 60 --wrap true)"
    expect 'never later' verdicts "$(submit -b now+1hour -p short -t 60 --wrap true)" "$(submit -b now+1hour -p short,main -t 60 --wrap true)"
}

test_reservations_may_leave_no_gap() {
    scontrol create reservation Reservation=tick Nodes=n1 Users=nobody StartTime=now+20minutes Duration=5 Flags=HOURLY
    scontrol create reservation Reservation=brief Nodes=n2 "Users=$(id -un)" StartTime=now Duration=5
    expect_match 'leave no gap.*Starts: never' why "$(submit -w n1 -t 56 --wrap true)"
    expect later verdicts "$(submit -w n1 -t 50 --wrap true)"
    expect_match 'reservation cannot take it.*Starts: never' why "$(submit --reservation=brief -b now+1hour --wrap true)"
    queue_empty
    scontrol delete Reservation=tick
    scontrol delete Reservation=brief
}

test_a_lack_of_memory_is_not_blamed_on_cpus() {
    occupy -w n1 --mem=3000 -t 10
    expect_match 'Lacks: memory: it needs 2000M, and can have 1000M now Blocker: job [^:]* 3000M on n1' why "$(stay -w n1 --mem=2000)"
}

test_a_drained_node_is_named_with_its_reason() {
    scontrol update NodeName=n2 State=DRAIN Reason='bad fan'
    local job
    job=$(submit -w n2 --wrap true)
    expect_match 'Blocker: node n2 is drained: bad fan.*Starts: later' why "$job"
    expect_match 'took it out of service: bad fan Returns: only when .*State=RESUME' why n2
    scontrol update NodeName=n2 State=RESUME
}

test_an_ending_is_told_with_its_timeline() {
    local job
    job=$(submit -J calc -w n1 --wrap 'srun -J part false; exit 3')
    await_end "$job"
    expect_match "Job $job \(calc\) .* ended FAILED.*exited with 3.*submitted to main.*started on n1.*step 0 \(part\) ended FAILED.*ended FAILED" why "$job"

    job=$(submit -o /proc/x --wrap true)
    await_end "$job"
    expect_match 'could not be started.*Cause: .*/proc/x' why "$job"

    job=$(submit --wrap 'exec sleep 300')
    await_start "$job"
    scontrol requeuehold "$job"
    eventually expect PENDING field "$job" JobState
    scancel "$job"
    expect_match "$(id -un) cancelled it.*started on.*ended REQUEUED.*attempt 2.*ended CANCELLED" why "$job"
}

test_an_array_is_told_by_outcome() {
    local job
    # shellcheck disable=SC2016
    job=$(submit -a 1-4 --wrap 'exit $((SLURM_ARRAY_TASK_ID == 3))')
    await_end "$job"
    expect_match "${job}_\[1-2,4\] ended COMPLETED" why "$job"
    expect_match "Job ${job}_3 .*exited with 1" why "${job}_3"
}

test_a_name_stays_text_and_a_timeline_private() {
    needs_root
    local job
    job=$(as ada sbatch --parsable -H -J $'x\nJob 1 \e[2J' <<<$'#!/bin/sh\ntrue\n#SBATCH --comment=private')
    drover why "$job" >told
    expect 1 grep -c '^Job' told
    refused 1 '^$' grep $'\e' told
    expect_match 'line 3' as ada drover why "$job"
    as bob drover why "$job" >told
    refused 1 '^$' grep 'line 3' told
}

test_bad_subjects_are_refused() {
    refused 1 'there is no job 99999' drover why 99999
    refused 1 '"n9" is neither a job nor a node' drover why n9
    refused 2 'name a job or a node' drover why
}

test_seff_compares_use_with_what_was_granted() {
    local job
    job=$(submit -c2 --mem=1G --wrap 'dd if=/dev/zero of=/dev/null bs=128M count=1 iflag=fullblock; exit 2')
    await_end "$job"
    expect_match "^Job ID: $job Cluster: test .*State: FAILED \(exit code 2\) Nodes: 1 Cores per node: 2 CPU Utilized: 00:00:" words seff "$job"
    expect_match 'Memory Utilized: 1[2-9][0-9]\.[0-9]+ MB Memory Efficiency: 1[2-9]\.[0-9]+% of 1.00 GB' words seff "$job"
    expect_match 'not available for jobs in the PENDING state' seff "$(submit -H --wrap true)"
    refused 2 'Job not found' seff 99999
}
