# Jobs that start out of turn, and what is said of when the others will.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
NodeName=n[1-2] CPUs=2 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
END
}

show() { SLURM_TIME_FORMAT=%s squeue -h -j "$1" -o "$2"; }

# Leaves n2 idle for an hour, after which the job $wide needs both nodes.
gap_make() {
    running=$(stay -w n1 --exclusive -t 60)
    await_start "$running"
    wide=$(stay -N2 --exclusive -t 30)
}

test_a_short_job_passes_and_a_long_one_waits() {
    gap_make
    long=$(stay -t 120)
    short=$(stay -t 20)
    await_start "$short"
    expect 'PENDING Priority' show "$long" '%T %r'
    expect "Resources n[1-2] $(show "$running" %e)" show "$wide" '%r %Y %S'
    expect 'n[1-2]' field "$wide" SchedNodeList
    expect "$(show "$wide" %e)" show "$long" %S
    scancel "$running" "$short"
    await_start "$wide"
    expect PENDING show "$long" %T
}

test_time_min_takes_all_of_the_gap() {
    gap_make
    elastic=$(stay -t 120 --time-min 10)
    await_start "$elastic"
    expect $((($(show "$running" %e) - $(show "$elastic" %S)) / 60 * 60)) \
        echo $(($(show "$elastic" %e) - $(show "$elastic" %S)))
}

test_test_only_counts_the_jobs_that_wait() {
    gap_make
    sbatch --test-only -t 120 --wrap true 2>forecast
    expect_match "start at $(field "$wide" EndTime) " cat forecast
}

test_unavailable_nodes_are_named() {
    scontrol update NodeName=n2 State=DRAIN Reason=test
    job=$(stay -w n2)
    expect '(ReqNodeNotAvail, UnavailableNodes:n2)' show "$job" %R
    scontrol update NodeName=n2 State=RESUME
}

test_a_deadline_in_the_past_is_refused() {
    refused 1 'deadline has already passed' sbatch --deadline 2020-01-01 --wrap true
}
