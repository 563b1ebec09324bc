# Less travelled requests, with the results that Slurm gives.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
SelectTypeParameters=CR_CPU_Memory
FirstJobId=770001
SchedulerParameters=enable_user_top
NodeName=n[1-3] CPUs=4 RealMemory=4000 Features=quick,new
PartitionName=hour Nodes=ALL Default=YES MaxTime=60
PartitionName=half Nodes=ALL MaxTime=30
END
}

show() { squeue -h -t all -j "$1" -o "$2"; }
places() { await_release && "$@" printenv SLURMD_NODENAME | sort | xargs; }

test_a_held_job_need_not_fit() {
    job=$(stay -H -c9)
    scontrol release "$job"
    expect BadConstraints show "$job" %r
    scontrol update job "$job" CPUsPerTask=1
    await_start "$job"
    refused 1 'Invalid feature' sbatch -H -C nosuch --wrap true
}

test_tasks_per_node_is_a_ceiling() {
    expect 'n1 n1 n2 n2 n3' places srun -n5 --ntasks-per-node=2
    sbatch -W -o out -n5 --ntasks-per-node=2 --wrap 'srun printenv SLURMD_NODENAME'
    expect 'n1 n1 n2 n2 n3' words sort out
}

test_cpus_per_task_alone_fills_the_nodes() {
    expect 'n1 n1 n2 n2' places salloc -Q -N2 --exclusive srun -c2
    expect 'n1 n2' places salloc -Q -N2 --exclusive srun -c3
    expect 'n1 n2' places salloc -Q -N2 --exclusive -c2 srun
    expect 'n1 n1' places srun --exclusive -c2
}

test_num_cpus_changes_while_pending() {
    job=$(stay -H)
    scontrol update job "$job" NumCPUs=3
    scontrol release "$job"
    await_start "$job"
    expect 3 show "$job" %C
    refused 1 'no longer pending' scontrol update job "$job" NumCPUs=2
}

test_a_job_gives_up_nodes() {
    gate go
    job=$(submit -N3 --exclusive -o out --wrap 'read -r _ <go; srun -N2 printenv SLURMD_NODENAME')
    await_start "$job"
    refused 1 'Invalid node name' scontrol update job "$job" 'NodeList=n[2-3]'
    scontrol update job "$job" 'NodeList=n[1,3]'
    expect 'n[1,3] 2 8' show "$job" '%N %D %C'
    expect n2 places srun
    refused 1 'Invalid node name' scontrol update job "$job" 'NodeList=n[1-2]'
    crash controller
    revive
    open_gate go
    await_end "$job"
    expect 'n1 n3' words sort out
    expect 'COMPLETED|0:0' outcome "$job"
}

# top_check COMMAND...: the command puts the last of three waiting jobs first, and then the second.
top_check() {
    wall=$(stay -N3 --exclusive)
    for name in a b c; do
        jobs+=("$("$@" sbatch --parsable -N3 --exclusive -o /dev/null -J $name --wrap 'exec sleep 300')")
    done
    "$@" scontrol top "${jobs[2]},${jobs[1]}"
    scancel "$wall"
    await_start "${jobs[2]}"
    scancel "${jobs[2]}"
    await_start "${jobs[1]}"
    expect PENDING show "${jobs[0]}" %T
}

test_top() { top_check env; }

test_top_gains_a_user_nothing() {
    needs_root
    top_check as ada
    expect_match '^[0-9]' show "${jobs[2]}" %y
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

test_an_unsettled_limit_is_the_first_partitions() {
    expect 30:00 show "$(stay -H -p half,hour)" %l
    expect 1:00:00 show "$(stay -H --deadline=now+20minutes)" %l
}

test_reasons_of_held_jobs() {
    job=$(stay)
    await_start "$job"
    scontrol requeuehold "$job"
    eventually expect 'PENDING job requeued in held state' show "$job" '%T %r'
    expect job_requeued_in_held_state field "$job" Reason
    job=$(stay -H)
    scancel "$job"
    expect 'CANCELLED JobHeldUser' show "$job" '%T %r'
}

test_order_of_mail_types() {
    job=$(stay -H --mail-type=TIME_LIMIT,TIME_LIMIT_50,END,INVALID_DEPEND,ARRAY_TASKS)
    expect ARRAY_TASKS,INVALID_DEPEND,END,TIME_LIMIT_50,TIME_LIMIT field "$job" MailType
}

test_a_dependency_names_a_range_of_tasks() {
    array=$(stay -H -a 1-20000)
    job=$(stay -d "afterok:${array}_[1-2,5]:${array}_2")
    expect "afterok:${array}_1(unfulfilled),afterok:${array}_2(unfulfilled),afterok:${array}_5(unfulfilled)" \
        show "$job" %E
    refused 1 'wait for the whole array' sbatch -d "afterok:${array}_[1-20000]" --wrap true
    refused 1 'Job dependency problem' sbatch -d "afterok:${array}_[2-1]" --wrap true
}

test_requests_are_shown_as_slurm_writes_them() {
    job=$(stay -H -w n2,n1,n1 -C quick,new --mail-type=ALL)
    expect 'n[1-2] quick&new' show "$job" '%n %f'
    expect 'n[1-2]' field "$job" ReqNodeList
    expect INVALID_DEPEND,BEGIN,END,FAIL,REQUEUE,STAGE_OUT field "$job" MailType
    expect_match 'SelectTypeParameters += CR_CPU_MEMORY' scontrol show config
}

test_node_list_redirects_a_pending_job() {
    job=$(stay -H)
    scontrol update job "$job" NodeList=n3
    scontrol release "$job"
    await_start "$job"
    expect n3 show "$job" %N
}

test_an_empty_list_selects_nothing() {
    job=$(stay -H)
    for option in -u -j -n -p -A -q -t -w -R; do
        expect '' squeue -h "$option" ''
    done
    expect "$job" squeue -h -o %i -j
    expect '' sacct -nX -j "$job" --name ''
    expect '' sinfo -h -p ''
}

test_nodes_sort_by_the_first_of_each_list() {
    none=$(stay -H) last=$(stay -w n3) first=$(stay -w 'n[1-2]')
    await_start "$last"
    await_start "$first"
    expect "$first $last $none" words squeue -h -j "$none,$last,$first" -S N -o %i
}

test_a_job_with_no_account_has_the_normal_qos() {
    expect normal srun printenv SLURM_JOB_QOS
}

test_reasons_while_a_node_is_drained() {
    scontrol update NodeName=n2 State=DRAIN Reason=test
    expect_match '^Nodes required for job are DOWN, .* partitions$' show "$(stay -N3)" %r
    expect ReqNodeNotAvail,_UnavailableNodes:n2 field "$(stay -w n2)" Reason
    scontrol update NodeName=n2 State=RESUME
}

test_an_update_may_leave_out_the_equals_signs() {
    job=$(stay -H)
    scontrol update job "$job" comment 'a b' Nice=3 timelimit 7
    expect 'a b 3 7:00' show "$job" '%k %y %l'
}

test_user_minus_one_is_everyone() {
    job=$(stay -H)
    expect "$job" sacct -nXP -u -1 -j "$job" -o jobid
}

test_pbs_lines() {
    lines '#!/bin/sh' '#PBS -N pb -q half -h' '#PBS -l nodes=2:ppn=2,walltime=00:10:00,mem=1gb' \
        '#PBS -j oe -V -m abe' '#SBATCH -J sb' true >torque.sh
    job=$(submit torque.sh)
    expect 'pb half JobHeldUser 2 4 10:00 1G' show "$job" '%j %P %r %D %C %l %m'
    expect BEGIN,END,FAIL field "$job" MailType
    expect 'mine half' show "$(submit -J mine torque.sh)" '%j %P'
    expect 'sb hour' show "$(submit -H --ignore-pbs torque.sh)" '%j %P'
    lines '#!/bin/sh' '#PBS -h -l select=2:ncpus=4:mpiprocs=2:mem=100mb' true >pro.sh
    job=$(submit pro.sh)
    expect '2 8 100M' show "$job" '%D %C %m'
    expect 2 field "$job" CPUs\\/Task
}
