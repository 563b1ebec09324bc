# The controller's counts.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
NodeName=n[1-2] CPUs=1 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
END
}

figure() { sdiag | sed -n "s/^\s*$1: *//p" | xargs; }

test_jobs_are_counted() {
    sdiag --reset
    await_end "$(submit -a 1-2 --wrap true)"
    scancel "$(submit -H --wrap true)"
    await_start "$(submit -t 60 --wrap 'exec sleep 300')"
    submit -N2 --wrap true
    await_end "$(submit -t 1 --wrap true)"
    expect '6 4 3 1 0 1 1' figure 'Jobs [a-z]*'
    expect 1 figure 'Total backfilled jobs (since last stats cycle start)'
    expect_match '^[1-9][0-9]* [1-9][0-9]*$' figure 'Total cycles'
    expect_match 'REQUEST_SUBMIT +\( +[0-9]+\) count:5 ' sdiag -t
    sdiag -r
    expect '0 0 0 0 0 1 1' figure 'Jobs [a-z]*'
    expect '1 0' figure 'Total backfilled jobs (.*)'
}

test_only_administrators_reset() {
    needs_root
    refused 1 administrators as ada sdiag -r
    expect_match 'Server thread count: +[1-9]' as ada sdiag
}
