# Scripts and steps that hang before they begin. A named pipe blocks in open() as a dead server does.

config() {
    cat <<'END'
ClusterName=test
DefMemPerCPU=100
KillWait=1
NodeName=n[1-2] CPUs=8 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
END
}

reason() { squeue -h -j "$1" -o %r; }

test_a_stall_is_shown_until_it_is_over() {
    gate out in task0 shared0 end
    local opening reading tasks sharing
    opening=$(submit -w n1 -o out --wrap 'read -r _ <end')
    reading=$(submit -w n1 -i in --wrap true)
    tasks=$(submit -w n2 -o tasks.out --wrap 'srun -o task%t true')
    sharing=$(submit -w n2 -n2 --wrap 'srun -o shared%n true')
    eventually expect LaunchStalled reason "$opening"
    expect_match "Cause: +n1: its script has not begun: .* open the output file $PWD/out, for at most 300 s" \
        drover why "$opening"
    expect_match "Cause=n1: .*$PWD/out" scontrol show job "$opening"
    eventually expect_match "open the input file $PWD/in" drover why "$reading"
    eventually expect_match "n2: step 0 has not begun: .* open the output file $PWD/task" drover why "$tasks"
    eventually expect_match "step 0 has not begun: .*$PWD/task" cat tasks.out
    eventually expect_match "step 0 has not begun: .*$PWD/shared" drover why "$sharing"

    crash controller
    revive
    eventually expect LaunchStalled reason "$opening"
    cat out &
    eventually expect None reason "$opening"
    open_gate end
    scancel "$reading" "$tasks" "$sharing"
    await_end "$opening" "$reading" "$tasks" "$sharing"
    expect 'COMPLETED|0:0' outcome "$opening"
    expect_match '^CANCELLED' outcome "$reading"
}

test_a_stall_has_a_deadline_and_drains_no_node() {
    config_add LaunchTimeout=2
    scontrol reconfigure
    gate out out0
    local job
    job=$(submit --no-requeue -o out --wrap true)
    refused 137 "step 0 never began: it could not open the output file $PWD/out0 within 2 s" srun -o out%t true
    await_end "$job"
    expect_match "ended FAILED.*n2: its script never began.*$PWD/out.*requeued: n1: its script never began" \
        drover why "$job"
    eventually expect idle sinfo -h -o %T
}
