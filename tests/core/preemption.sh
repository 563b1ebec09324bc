# Real jobs that make way for others, and that share CPUs.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
PreemptType=preempt/qos
PreemptMode=REQUEUE
PreemptParameters=send_user_signal
NodeName=n1 CPUs=2 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
PartitionName=safe Nodes=ALL PreemptMode=OFF
PartitionName=shared Nodes=ALL OverSubscribe=YES:2
END
}

stay() { submit -c2 "$@" --wrap 'exec sleep 300'; }
show() { squeue -h -t all -j "$1" -o "$2"; }

# ranks LOW SETTING...: makes the QOS LOW, and over-LOW which preempts it.
ranks() {
    sacctmgr -Qi add qos "$@"
    sacctmgr -Qi add qos "over-$1" Preempt="$1"
}

test_a_requeued_victim_is_told_why_and_runs_again() {
    ranks again
    gate started
    low=$(submit -c2 -q again -o out --open-mode=append --wrap 'echo >started; exec sleep 300')
    await_gate started
    high=$(stay -q over-again)
    await_start "$high"
    expect PREEMPTED sh -c "sacct -nXPD -j $low -o state | head -1"
    expect_match 'DUE TO PREEMPTION' cat out
    expect_match "preempted by job $high" drover why "$low"
    scancel "$high"
    await_gate started
}

test_grace_outlasts_the_controller() {
    ranks slow PreemptMode=cancel GraceTime=600
    gate started warned
    low=$(submit -c2 -q slow --signal=B:USR1 \
        --wrap 'trap "echo >warned; exit" USR1; echo >started; sleep 300 & wait')
    await_gate started
    high=$(stay -q over-slow)
    crash controller
    revive
    eventually expect 'PENDING Resources' show "$high" '%T %r'
    expect_match ^2 field "$low" PreemptTime
    await_gate warned
    await_start "$high"
    expect PREEMPTED show "$low" %T
}

test_a_suspended_victim_resumes() {
    ranks nap PreemptMode=suspend
    gate go
    low=$(submit -c2 -q nap --wrap 'read -r _ <go')
    await_start "$low"
    high=$(stay -q over-nap)
    await_start "$high"
    expect SUSPENDED show "$low" %T
    scancel "$high"
    open_gate go
    await_end "$low"
    expect 'COMPLETED|0:0' outcome "$low"
}

test_a_partition_shields_its_jobs() {
    ranks lucky
    low=$(stay -q lucky -p safe)
    await_start "$low"
    high=$(stay -q over-lucky)
    expect 'RUNNING PENDING' words squeue -h -S i -o %T
    expect 'main REQUEUE NO safe OFF NO shared REQUEUE YES:2' words sinfo -h -S R -o '%R %M %h'
}

test_consenting_jobs_share_cpus() {
    gate meet
    first=$(submit -c2 -p shared -s --wrap 'read -r _ <meet')
    second=$(submit -c2 -p shared -s --wrap 'echo >meet')
    await_end "$first" "$second"
    expect 'COMPLETED|0:0' outcome "$first"
}

test_bad_settings_are_refused() {
    refused 1 'only one of' scontrol update PartitionName=safe PreemptMode=cancel,requeue
    refused 1 255 scontrol update PartitionName=safe OverSubscribe=FORCE:1000
}
