# What sacct and sstat count of tasks: their writes, processes and address space.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_Core_Memory \
        JobAcctGatherType=jobacct_gather/linux JobAcctGatherFrequency=1 \
        'NodeName=n[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=4000' \
        'PartitionName=main Nodes=ALL Default=YES'
}

# Whether writes count depends on the file system, so the task says what the kernel has counted.
test_what_tasks_wrote() {
    cat >task <<'END'
[ "$SLURM_PROCID" = "$1" ] || exit 0
head -c 8M /dev/zero >"data.$1"
awk '/^write_bytes/ { bytes = $2 } END { print bytes + 0 }' /proc/$$/io >"counted.$1" || echo 0 >"counted.$1"
END
    local job most mean node task out
    job=$(submit -N2 --ntasks-per-node=2 --wrap 'srun sh task 3; SLURM_PROCID=0 sh task 0')
    await_end "$job"
    IFS='|' read -r most mean node task out < <(sacct -nP --noconvert -j "$job.0" \
        -o maxdiskwrite,avediskwrite,maxdiskwritenode,maxdiskwritetask,tresusageoutmax)
    ((most >= $(<counted.3) && mean >= most / 4))
    expect "fs/disk=$most" echo "$out"
    if (($(<counted.3) >= 8 << 20)); then
        expect 'n2 3' echo "$node $task"
        expect "$most" jq '.jobs[].steps[1].tres.consumed.max[].count' < <(sacct --json -j "$job")
    fi
    (($(sacct -nP --noconvert -j "$job.batch" -o maxdiskwrite) >= $(<counted.0)))
    expect_match '^\|\|'$'\n''[0-9.]+[KM]?\|[0-9]+\|n[12]'$'\n' sacct -nP -j "$job" -o maxdiskread,maxpages,maxpagesnode
}

test_sstat_lists_processes_and_their_sizes() {
    gate up.0 up.1 stop.0 stop.1
    cat >task <<'END'
echo $$ >pid.$SLURM_PROCID
echo >up.$SLURM_PROCID
read -r _ <stop.$SLURM_PROCID
END
    local job size
    job=$(submit -N2 --wrap 'echo $$ >script; srun sh task')
    await_gate up.0
    await_gate up.1
    expect "$(lines 'JobID|Nodelist|Pids' "$job.0|n1|$(<pid.0)" "$job.0|n2|$(<pid.1)")" sstat -iP -j "$job"
    expect "n[1-2]|$(<pid.0),$(<pid.1)" sstat -nP -j "$job" -o nodelist,pids
    expect_match "^$job.batch\|n1\|([0-9]+,)?$(<script)(,[0-9]+)?\|1$" sstat -inP -j "$job.batch" -o ntasks
    size=$((1024 * $(awk '/^VmSize/ { print $2 }' "/proc/$(<pid.0)/status")))
    (($(sstat -nP --noconvert -j "$job.0" -o maxvmsize) >= size))
    open_gate stop.0
    open_gate stop.1
    await_end "$job"
    (($(sacct -nP --noconvert -j "$job.0" -o maxvmsize) >= size))
}

# Nothing announces a sample, so jobs run until one has lasted long enough.
sampled_job_run() {
    local job
    job=$(submit --wrap 'sleep 1.5')
    await_end "$job"
    expect_match '^[1-9][0-9.]*[KMGT]\|n[12]\|0$' sacct -nP -j "$job.batch" -o maxvmsize,maxvmsizenode,maxvmsizetask
}

test_sizes_are_sampled_with_nobody_watching() { eventually sampled_job_run; }
