# Prologs, epilogs and health checks. The site's programs run whatever the present test has defined.
# shellcheck disable=SC2016

config() {
    cat <<END
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
KillWait=30
Prolog=$LAB/hooks/prolog*
Prolog=$LAB/hooks/second-prolog*
Epilog=$LAB/hooks/epilog*
PrologSlurmctld=$LAB/hooks/controller-prolog*
EpilogSlurmctld=$LAB/hooks/controller-epilog*
RequeueExit=40-41
RequeueExitHold=50
NodeName=n[1-2] CPUs=4 RealMemory=4000
PartitionName=main Nodes=n[1-2] Default=YES
END
    lines "$@"
}

# shellcheck source=tests/harness/staging.bash
source "$TESTS/harness/staging.bash"

# site LINE...: starts afresh, with no hooks and with these lines added to slurm.conf.
site() {
    rm -rf "$LAB/hooks"
    install -d -m 755 "$LAB/hooks"
    install -m 666 /dev/null log
    config "$@" >"$LAB/slurm.conf"
    scontrol reconfigure
    scontrol update 'NodeName=n[1-2]' State=RESUME 2>/dev/null || true
}

# hook NAME COMMANDS: a program that runs in the test's folder.
hook() {
    lines '#!/bin/bash' "PATH=$PATH" "cd $PWD" "$2" >"$LAB/hook"
    install -m 755 "$LAB/hook" "$LAB/hooks/$1"
}

state() { squeue -h -j "$1" -o '%T %r'; }
node() { sinfo -h -n "$1" -o '%T %E'; }

test_what_the_sites_hooks_print_is_for_administrators() {
    needs_root
    site "HealthCheckProgram=$LAB/hooks/health" HealthCheckInterval=1 "TaskEpilog=$LAB/hooks/task"
    chmod 777 .
    local name job
    for name in prolog controller-prolog controller-epilog; do hook $name 'echo secret'; done
    hook epilog 'echo secret; exit 7'
    hook health 'echo secret >&2; exit 5'
    hook task 'echo harmless'
    job=$(as ada sbatch --parsable -w n1 --wrap 'srun true')
    await_end "$job"
    eventually expect_match 'exited with 5; it printed: secret' why n1
    expect_match 'Epilog on n1 failed: [^;]*exited with 7; it printed: secret' why "$job"

    { as ada drover why "$job" n1 && as ada scontrol show node n1 && as ada sinfo --json; } >seen
    expect_match 'TaskEpilog on n1 printed: harmless.*Epilog on n1 failed: [^;]*exited with 7' cat seen
    expect_match 'HealthCheckProgram failed: [^;]*exited with 5' cat seen
    refused 1 '^$' grep secret seen
    site
}

test_each_runs_in_its_turn() {
    local name job tell='echo ${0##*/} $SLURM_SCRIPT_CONTEXT $SLURM_JOB_ID $SLURM_JOB_EXIT_CODE2 >>log'
    site "TaskProlog=$LAB/hooks/task-prolog" "TaskEpilog=$LAB/hooks/task-epilog"
    for name in {,controller-,task-}{prolog,epilog} prolog2 second-prolog; do hook "$name" "$tell"; done
    job=$(submit --wrap 'echo script >>log; exit 3')
    await_end "$job"
    expect "controller-prolog prolog_slurmctld $job
prolog2 prolog_slurmd $job
prolog prolog_slurmd $job
second-prolog prolog_slurmd $job
task-prolog prolog_task $job
script
task-epilog epilog_task $job
epilog epilog_slurmd $job 3:0
controller-epilog epilog_slurmctld $job 3:0" cat log
    expect 'FAILED|3:0' outcome "$job"
}

test_output_is_kept_in_the_timeline() {
    site
    hook controller-prolog 'echo licence taken'
    hook prolog 'echo scratch made >&2'
    hook epilog 'echo scratch removed'
    local job
    job=$(submit -w n2 --wrap true)
    await_end "$job"
    expect_match 'PrologSlurmctld printed: licence taken.*Prolog on n2 printed: scratch made.*Epilog on n2 printed: scratch removed' \
        why "$job"
}

test_so_is_that_of_a_tasks_hooks() {
    site "TaskProlog=$LAB/hooks/before" "TaskEpilog=$LAB/hooks/after"
    hook before 'echo export TOKEN=secret; echo print hello; echo modules loaded'
    hook after '[[ $SLURM_STEP_ID != 1 ]] || { echo too late; exit 3; }; echo swept $SLURM_PROCID'
    local job
    job=$(submit -w n1 -o out --wrap 'srun -O -n6 true; srun -n1 true')
    await_end "$job"
    why "$job" >story
    expect 'TaskProlog on n1 printed: hello | modules loaded' grep -oE 'TaskProlog[^0-9]*1[^0-9]*[a-z]' story
    expect 4 eval 'grep -o "TaskEpilog on n1 printed: swept" story | wc -l'
    expect_match 'TaskEpilog on n1 failed: [^;]*exited with 3; it printed: too late' cat story
}

test_events_of_one_second_keep_their_order() {
    site
    hook prolog 'echo before'
    hook epilog 'echo after'
    local job attempt='started on .*Prolog on n1 printed: before.* ended'
    job=$(submit -H -w n1 --wrap true)
    scontrol release "$job"
    await_end "$job"
    scontrol requeue "$job"
    await_end "$job"
    expect_match "submitted to .*released by .*$attempt COMPLETED .*after .*requeued by .*queued again.*$attempt COMPLETED .*after" \
        why "$job"
}

# cancel_in HOOK STATE: cancels a job while that hook hangs, with a child that has left its session.
cancel_in() {
    site
    gate entered
    hook "$1" 'setsid sleep 300 & echo $$ $! >started; echo >entered; wait'
    hook epilog 'echo epilog >>log'
    local job pids pid
    job=$(submit -w n1 --exclusive --wrap 'echo script >>log')
    await_gate entered
    expect "$2 Prolog" state "$job"
    scancel "$job"
    await_end "$job"
    expect CANCELLED field "$job" JobState
    read -ra pids <started
    for pid in "${pids[@]}"; do eventually is_dead "$pid"; done
    expect 'idle none' node n1
}

test_cancel_in_prolog() {
    cancel_in prolog RUNNING
    expect epilog cat log
}

test_cancel_in_the_controllers_prolog() {
    cancel_in controller-prolog CONFIGURING
    refused 1 '' grep script log
}

test_cancel_at_any_moment_round_the_prolog() {
    site
    hook controller-prolog true
    hook prolog 'echo +$SLURM_JOB_ID.$SLURMD_NODENAME >>log'
    hook epilog 'echo -$SLURM_JOB_ID.$SLURMD_NODENAME >>log'
    hook controller-epilog true
    local jobs=() delay
    for delay in {00..60..3}; do
        jobs+=("$(submit -N2 --wrap 'srun sleep 300')")
        sleep "0.0$delay"
        scancel "${jobs[-1]}"
    done
    await_end "${jobs[@]}"
    expect CANCELLED eval "sacct -nXP -j $(IFS=,; echo "${jobs[*]}") -o state | cut -d' ' -f1 | sort -u"
    expect idle sinfo -h -o %T
    # Wherever a prolog ran, so did the epilog.
    expect '' comm -23 <(sed -n 's/^+//p' log | sort) <(sed -n 's/^-//p' log | sort)
}

test_a_step_waits_for_its_nodes_prolog() {
    site
    gate entered leave
    hook prolog '[[ $SLURMD_NODENAME == n1 ]] || { echo >entered; read -r _ <leave; touch ready; }'
    local job
    job=$(submit -N2 -o out --wrap 'echo >entered2; srun -N1 -n1 -w n2 ls ready')
    await_gate entered
    eventually test -e entered2
    open_gate leave
    await_end "$job"
    expect ready cat out
}

test_defer_batch_makes_the_script_wait_for_every_prolog() {
    site PrologFlags=DeferBatch
    gate entered leave
    hook prolog '[[ $SLURMD_NODENAME == n1 ]] || { echo >entered; read -r _ <leave; }; echo $SLURMD_NODENAME >>log'
    local job
    job=$(submit -N2 --wrap 'echo script >>log')
    await_gate entered
    scancel "$job"
    await_end "$job"
    job=$(submit -N2 --wrap 'echo script >>log')
    await_gate entered
    crash controller
    revive
    open_gate leave
    await_end "$job"
    expect 'n2 n1 script' words cat log
}

test_serial_runs_one_at_a_time() {
    site PrologFlags=Serial
    hook prolog 'echo in >>log; sleep 0.1; echo out >>log'
    await_end "$(submit -w n1 -a 1-3 --wrap true)"
    expect 'in out in out in out' words cat log
}

test_a_failed_prolog_drains_the_node_and_holds_the_job() {
    site
    hook prolog 'echo no scratch; exit 4'
    local job
    job=$(submit -w n1 --wrap 'touch ran')
    eventually expect 'PENDING JobHeldUser' state "$job"
    expect 'drained Prolog error' node n1
    expect_match 'prolog exited with 4; it printed: no scratch' why "$job"
    expect_match 'prolog exited with 4' why n1
    refused 1 'Prolog failed' srun -w n2 touch ran
    [[ ! -e ran ]]
}

test_force_requeue_on_fail_overrides_no_requeue() {
    site
    hook prolog false
    local job
    job=$(submit -w n1 --no-requeue --wrap true)
    await_end "$job"
    expect FAILED field "$job" JobState
    site PrologFlags=ForceRequeueOnFail
    hook prolog false
    job=$(submit -w n1 --no-requeue --wrap true)
    eventually expect 'PENDING JobHeldUser' state "$job"
    refused 1 'Prolog failed' srun -w n2 true
}

test_nohold_lets_it_run_elsewhere() {
    site SchedulerParameters=nohold_on_prolog_fail
    hook prolog '[[ $SLURMD_NODENAME == n2 ]]'
    local job
    job=$(submit -o out --wrap 'echo $SLURMD_NODENAME')
    await_end "$job"
    expect n2 cat out
}

test_a_hook_is_killed_at_its_deadline() {
    site EpilogTimeout=1
    hook epilog 'sleep 300'
    local job
    job=$(submit -w n1 --wrap true)
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    expect 'drained Epilog error' node n1
    expect_match 'was killed after 1 s' why "$job"
}

test_a_failing_controller_prolog_ends_in_a_hold() {
    site MaxBatchRequeue=2
    hook controller-prolog 'echo $SLURM_JOB_RESTART_COUNT >>log; exit 1'
    local job
    job=$(submit --wrap true)
    eventually expect 'PENDING JobHeldAdmin' state "$job"
    expect '0 1 2' words cat log
    expect idle sinfo -h -o %T
    refused 1 'PrologSlurmctld failed' srun true
}

test_hooks_outlast_restarts() {
    site
    gate entered leave entered2 leave2
    hook controller-prolog 'echo >entered; read -r _ <leave'
    hook prolog 'echo prolog >>log; echo >entered2; read -r _ <leave2'
    local job
    job=$(submit -w n1 --wrap 'echo script >>log')
    await_gate entered
    crash controller
    revive
    await_gate entered
    open_gate leave
    await_gate entered2
    crash n1
    revive
    open_gate leave2
    await_end "$job"
    expect 'prolog script' words cat log
}

test_task_prologs_shape_the_task() {
    site "TaskProlog=$LAB/hooks/site"
    hook site 'echo export WHO=site; echo unset GONE; echo print rank $SLURM_PROCID'
    hook own 'echo "export WHO=$WHO+user"'
    hook after 'echo after $SLURM_PROCID >>log'
    hook bad 'exit 9'
    GONE=1 expect 'rank 0 site+user' words srun -Q --task-prolog "$LAB/hooks/own" \
        --task-epilog "$LAB/hooks/after" sh -c 'echo $WHO $GONE'
    expect 'after 0' cat log
    refused 1 'task-prolog failed: .*exited with 9' srun --task-prolog "$LAB/hooks/bad" touch ran
    [[ ! -e ran ]]
    eventually expect idle sinfo -h -o %T
}

test_cancel_in_and_after_a_task_prolog() {
    site "TaskProlog=$LAB/hooks/before" "TaskEpilog=$LAB/hooks/after"
    gate entered
    hook before '[[ $SLURM_JOB_NAME != stuck ]] || { echo >entered; sleep 300; }'
    hook after 'echo after $SLURM_JOB_NAME >>log'
    local name job
    for name in stuck running; do
        job=$(submit -J $name --wrap 'echo script >>log; echo >entered; exec sleep 300')
        await_gate entered
        scancel "$job"
        await_end "$job"
        expect CANCELLED field "$job" JobState
    done
    expect idle sinfo -h -o %T
    expect 'after stuck script after running' words cat log
}

test_sruns_own_hooks() {
    site "SrunProlog=$LAB/hooks/before" "SrunEpilog=$LAB/hooks/after"
    hook before 'echo before "$@"'
    hook after 'echo after $SLURM_STEP_ID'
    hook own 'echo own'
    expect 'before echo task task after 0' words srun -Q echo task
    expect 'before echo task task after 0' words salloc -Q srun echo task
    expect 'own task' words srun -Q --prolog "$LAB/hooks/own" --epilog none echo task
}

test_exit_codes_requeue() {
    site
    local job
    job=$(submit --wrap 'echo ${SLURM_RESTART_COUNT:-0} >>log; exit $((41 + 9 * SLURM_RESTART_COUNT))')
    eventually expect SPECIAL_EXIT field "$job" JobState
    expect '0 1' words cat log
    scontrol release "$job"
    await_end "$job"
    expect 'FAILED|59:0' outcome "$job"
}

test_health_checks_come_to_nodes_in_the_chosen_states() {
    site
    local job
    job=$(submit -w n2 --exclusive --wrap 'sleep 300')
    await_start "$job"
    hook health 'echo $SLURMD_NODENAME >>log; echo disk is slow; exit 1'
    config "HealthCheckProgram=$LAB/hooks/health" HealthCheck{Interval=1,NodeState=IDLE} >"$LAB/slurm.conf"
    scontrol reconfigure
    eventually eval '(($(grep -c n1 log) >= 3))'
    # Each node is also checked once when it learns of the program.
    (($(grep -c n2 log) <= 1))
    expect_match 'HealthCheckProgram failed: .*exited with 1; it printed: disk is slow' why n1
    expect 'idle none' node n1
    site
}
