# What the bounds in cgroup.conf do to a real job's cgroup.

config() {
    lines MaxRAMPercent=10 MemorySwappiness=7 >"$LAB/cgroup.conf"
    lines ClusterName=test 'NodeName=n1 CPUs=2 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES'
}

test_a_job_is_bounded_by_a_part_of_the_node() {
    needs_root
    cat >show <<'END'
#!/bin/sh
v1=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
[ "$v1" ] || exec cat "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max"
cd "/sys/fs/cgroup/memory$v1" && [ "$(cat memory.swappiness)" = 7 ] && cat memory.limit_in_bytes
END
    sbatch -W --mem 500 -o large show
    sbatch -W --mem 50 -o small show
    expect "$(lines $((100 << 20)) $((50 << 20)))" cat large small
}

test_a_value_out_of_range_is_refused() {
    echo MemorySwappiness=101 >"$LAB/cgroup.conf"
    refused 1 'cgroup.conf:1: MemorySwappiness.*101' scontrol reconfigure
    echo MaxRAMPercent=0 >"$LAB/cgroup.conf"
    refused 1 'MaxRAMPercent.*not a percentage' scontrol reconfigure
}
