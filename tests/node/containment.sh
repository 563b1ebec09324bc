# Jobs stay within their CPUs and memory, are counted by the kernel, and leave nothing behind.
# shellcheck disable=SC2016

config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
KillWait=1
NodeName=n1
PartitionName=main Nodes=n1 Default=YES
END
}

FILL='dd if=/dev/zero of=/dev/null count=1 iflag=fullblock'
PRINT_CPUS='grep Cpus_allowed_list /proc/self/status'

batch_field() { sacct -nP --noconvert -j "$1.batch" -o "$2"; }
pages_swapped() { sed -n 's/^pswpout //p' /proc/vmstat; }
cgroups_named() { find /sys/fs/cgroup -type d -name "$1" 2>/dev/null || true; }

test_cpus_are_confined() {
    needs_root
    local name
    gate first second
    for name in first second; do
        as ada sbatch -Q -o $name.out --wrap "$PRINT_CPUS; taskset -c 0-1023 $PRINT_CPUS; echo >$name; sleep 600"
    done
    await_gate first
    await_gate second
    expect_match $'^Cpus_allowed_list:\t[0-9]+$' sort -u first.out
    expect_match $'^Cpus_allowed_list:\t[0-9]+$' sort -u second.out
    [[ $(<first.out) != "$(<second.out)" ]] || fail "both jobs have $(<first.out)"
}

test_memory_limit_holds_without_swap() {
    needs_root
    local before neighbour job
    gate finish
    neighbour=$(submit --mem=100M --wrap 'read -r _ <finish')
    before=$(pages_swapped)
    job=$(submit --mem=50M --wrap "$FILL bs=200M; exit 0")
    await_end "$job"
    expect OUT_OF_MEMORY sacct -nXP -j "$job" -o state
    expect "$before" pages_swapped
    open_gate finish
    await_end "$neighbour"
    expect 'COMPLETED|0:0' outcome "$neighbour"
}

test_escaped_child_ends_with_the_job() {
    local job
    gate escaped
    job=$(submit --wrap '(setsid sh -c "echo \$\$ >pid; echo >escaped; exec sleep 600" &); read -r _ <escaped')
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    is_dead "$(<pid)"
}

test_brief_peak_is_in_max_rss() {
    local job bytes
    job=$(submit --mem=400M --wrap "$FILL bs=200M")
    await_end "$job"
    bytes=$(batch_field "$job" maxrss | numfmt --from=iec)
    ((bytes >= 200 << 20 && bytes < 250 << 20)) || fail "MaxRSS is $bytes bytes"
}

test_total_cpu_counts_an_orphan() {
    local job
    gate spent
    # It goes by its own exact count. RLIMIT_CPU goes by samples, which overshoot on a busy machine.
    echo 'until read -ra stat </proc/$$/stat; ((stat[13] + stat[14] >= 100)); do :; done' >spend
    job=$(submit --wrap '(bash spend >spent &); cat spent')
    await_end "$job"
    # On an emulated machine, starting the shells adds seconds.
    expect_match '^00:(0[1-9]|[1-5][0-9])\.' batch_field "$job" totalcpu
}

# Reads all that is in the pipe, and succeeds if no more comes.
is_silent() { timeout 0.5 cat <&3 >heard; [[ ! -s heard ]]; }

test_suspension_stops_every_process() {
    needs_root
    local job
    gate chatter
    job=$(submit --wrap 'setsid sh -c "while :; do echo; done" >chatter & wait')
    exec 3<chatter
    read -r -t "$PATIENCE" _ <&3
    scontrol suspend "$job"
    eventually is_silent
    scontrol resume "$job"
    read -r -t "$PATIENCE" _ <&3
    scontrol suspend "$job"
    scancel "$job"
    await_end "$job"
    timeout "$PATIENCE" cat <&3 >/dev/null
}

test_no_cgroup_outlives_its_cluster() {
    needs_root
    local root
    gate started
    submit --wrap 'cat /proc/self/cgroup >cgroups; echo >started; sleep 600'
    await_gate started
    root=$(grep -oE -m 1 'drover-[0-9a-f]{16}' cgroups)
    expect_match "/$root" cgroups_named "$root"
    cluster_stop
    expect '' cgroups_named "$root"
    cluster_start
}
