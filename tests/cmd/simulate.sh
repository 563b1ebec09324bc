# drover simulate, on traces small enough to work out by hand.

# swf SUBMIT RUN CPUS LIMIT
swf() { printf '1 %s -1 %s -1 -1 -1 %s %s -1 1 1 1 -1 -1 -1 -1 -1\r\n' "$@"; }
figure() { drover simulate --json "${@:2}" | sed -n "s/.*\"$1\": \([^,]*\),*/\1/p"; }

# The third job fits in beside the first, while the second waits for the whole machine.
trace_make() { { echo '; MaxProcs: 4'; swf 0 600 3 600; swf 0 600 4 600; swf 0 60 1 60; } >trace; }

test_policies() {
    trace_make
    expect 200 figure mean_wait_seconds --policy easy trace
    expect 1.333333333 figure mean_bounded_slowdown --policy easy trace
    expect 0.8875 figure utilisation --policy easy trace
    expect 1200 figure max_wait_seconds --policy builtin trace
    expect 0 figure max_wait_seconds --cpus 8 trace
    refused 2 'not one of' drover simulate --policy best trace
}

test_adaptive_puts_the_short_job_first() {
    { swf 0 600 4 600; swf 1 6000 4 6000; swf 2 60 4 60; } >trace
    expect 6598 figure max_wait_seconds --policy easy trace
    expect 659 figure max_wait_seconds --policy adaptive trace
}

test_a_sacct_export_under_a_configuration() {
    lines ClusterName=c 'NodeName=a[1-2] CPUs=2' 'PartitionName=p Nodes=ALL Default=YES' >site.conf
    lines 'JobID|User|Submit|Elapsed|Timelimit|NCPUS|NNodes' \
        '1|ada|2030-01-01T00:00:00|1-00:00:00|UNLIMITED|4|2' '1.batch||2030-01-01T00:00:00|10:00||2|1' \
        '2|bob|2030-01-01T01:00:00|10:00|00:30:00|1|1' >jobs.txt
    expect 2 figure jobs --config site.conf jobs.txt
    expect 82800 figure max_wait_seconds --config site.conf jobs.txt
}

test_sacct_exports_are_read_as_an_import_reads_them() {
    local header='JobID|JobName|Submit|Elapsed|Timelimit|NCPUS'
    lines "$header" '1_1|cat|wc|2030-01-01T00:00:00|10:00|Partition_Limit|1' \
        "$header" '2|b|2030-01-01T00:00:00|00:40|00:00:30|1' '3|cut short' >jobs.txt
    expect 2 figure jobs jobs.txt
    expect 1 figure jobs_cut_to_limit jobs.txt
    expect 1 figure jobs_incomplete jobs.txt
}

test_odd_jobs_are_counted() {
    trace_make
    { swf 5 60 9 60; swf 5 -1 1 60; swf 5 900 1 60; echo 7 5; } >>trace
    expect 1 figure jobs_unrunnable trace
    expect 2 figure jobs_incomplete trace
    expect 1 figure jobs_cut_to_limit trace
    drover simulate --plot plot.svg trace >report
    expect_match '4 jobs' cat plot.svg
}

test_what_is_not_a_trace_is_refused() {
    trace_make
    gzip trace
    refused 1 gzip drover simulate trace.gz
    echo 'dear reader' >letter
    refused 1 'letter:1: field 1' drover simulate letter
    echo 'JobID|State' >jobs.txt
    refused 1 'no column Submit' drover simulate jobs.txt
}
