# Traffic to Lustre and on the network. The counters are files in the test's own mount namespace.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 AccountingStorageTRES=fs/lustre,ic/ofed,ic/sysfs \
        AcctGatherFilesystemType=acct_gather_filesystem/lustre \
        'NodeName=n1 CPUs=2 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES'
}

# stats READ [WRITTEN]: a Lustre client's statistics.
stats() {
    lines 'snapshot_time             1800000000.123456789 secs.nsecs' \
        "read_bytes                7 samples [bytes] 1 4096 $1 99999" \
        ${2:+"write_bytes               3 samples [bytes] 1 4096 $2"} \
        'read                      7 samples [usecs] 1 20 50 900' 'open                      5 samples [reqs]'
}

traffic() { "$@" | tr ',|' '\n' | sed -nE '/^(fs.lustre|ic.[a-z]+)=/p'; }
used() { words traffic sacct -nP -j "$1" -o "$2"; }

test_lustre_is_counted_for_each_step() {
    needs_root
    local old=/proc/fs/lustre/llite/home-ffff01 new=/sys/kernel/debug/lustre/llite/work-ffff02
    mount -t tmpfs counters /proc/fs
    mount -t tmpfs counters /sys/kernel
    trap 'umount /proc/fs /sys/kernel' EXIT
    mkdir -p $old $new
    stats 5000 >$old/stats
    stats 5100 40 >grown
    stats 600 2 >mounted
    stats 7 >cleared
    gate reached go
    job=$(submit -n2 --wrap "cp grown $old/stats; srun true
        srun sh -c '[ \$SLURM_PROCID = 1 ] || cp mounted $new/stats'
        cp cleared $old/stats; echo >reached; read -r _ <go")
    await_gate reached
    expect 'fs/lustre=707 fs/lustre=42' words traffic sstat -nP -j "$job.batch" -o TRESUsageInTot,TRESUsageOutTot
    open_gate go
    await_end "$job"
    expect 'fs/lustre=707 fs/lustre=42' used "$job.batch" TRESUsageInTot,TRESUsageOutTot
    expect '' used "$job.0" TRESUsageInTot,TRESUsageOutTot
    expect 'fs/lustre=600 fs/lustre=300 fs/lustre=600 fs/lustre=n1 fs/lustre=0 fs/lustre=1' used "$job.1" \
        TRESUsageInTot,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,TRESUsageOutAve
    expect_match '"name": ?"lustre",[[:space:]]*"count": ?707' sacct -j "$job" --json
}

test_the_chosen_port_and_interfaces_are_counted() {
    needs_root
    local ports=/sys/class/infiniband/mlx5_0/ports net=/sys/class/net counter
    lines InfinibandOFEDPort=2 SysfsInterfaces=eth0,eth1 ProfileHDF5Dir=/tmp >"$LAB/acct_gather.conf"
    config_add AcctGatherInterconnectType=acct_gather_interconnect/ofed,acct_gather_interconnect/sysfs
    scontrol reconfigure
    mount -t tmpfs counters /sys/class
    trap 'umount /sys/class; rm "$LAB/acct_gather.conf"; config_restore' EXIT
    mkdir -p $ports/{1,2}/counters $net/eth{0,1,2}/statistics
    for counter in $ports/{1,2}/counters/port_{rcv,xmit}_data $net/eth{0,1,2}/statistics/{rx,tx}_bytes; do
        echo 9000000000 >"$counter"
    done
    job=$(submit --wait --wrap "echo 9000000100 | tee $ports/*/counters/port_rcv_data $net/*/statistics/rx_bytes
        echo 9000000003 | tee $ports/*/counters/port_xmit_data $net/*/statistics/tx_bytes")
    expect 'ic/ofed=400 ic/sysfs=200 ic/ofed=12 ic/sysfs=6' used "$job.batch" TRESUsageInTot,TRESUsageOutTot
}
