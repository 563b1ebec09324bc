# What job scripts and administrators commonly ask, beyond the plain cases.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
KillWait=300
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
CpuFreqGovernors=OnDemand
NodeName=n[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
END
}

test_a_hint_and_a_frequency_reach_the_job() {
    sbatch -W -o out -n2 --hint=nomultithread --wrap 'echo $SLURM_HINT; srun printenv SLURM_HINT SLURM_THREADS_PER_CORE | sort'
    expect 'nomultithread 1 1 nomultithread nomultithread' words cat out
    expect 'memory_bound low' words salloc -Q --hint=memory_bound --cpu-freq=low printenv SLURM_HINT SLURM_CPU_FREQ_REQ
}

# These never reach the machine's own CPUs.
test_the_site_limits_frequencies() {
    refused 1 'needs powersave, and CpuFreqGovernors allows only OnDemand' srun --cpu-freq=PowerSave touch ran
    refused 1 '' sbatch -W -o out --cpu-freq=2000000 --wrap 'srun touch ran'
    expect_match 'needs userspace' cat out
    [[ ! -e ran ]]
}

test_options_for_what_the_site_lacks_are_noted() {
    refused 0 'note: .*--core-spec is not needed.*--network is not needed.*--profile is not needed' \
        sbatch -v -H -S0 --network=no_vni --profile=task --wrap true
}

test_root_submits_for_another() {
    needs_root
    local job
    chmod 777 .
    lines '#!/bin/sh' 'id -un; id -gn' >private.sh
    chmod 600 private.sh
    sbatch -W -o own --uid=ada private.sh
    sbatch -W -o other --uid=ada --gid=bob private.sh
    expect 'ada ada ada bob' words cat own other
    refused 1 'only root' as ada sbatch --uid=bob --wrap true
    refused 1 'only root' as ada sbatch --gid=root --wrap true
    refused 1 'no user with the id 54321' sbatch --uid=54321 --wrap true
    job=$(as ada sbatch --parsable -H --uid=ada --wrap true)
    refused 1 'Invalid user id' scontrol --uid=bob release "$job"
    scontrol -u ada update job="$job" Comment=mine
}

test_lsf_lines() {
    lines '#!/bin/sh' '#BSUB -J scan[2-3]' '#BSUB -n 2 -R "span[ptile=1]" -o out.%I' \
        'echo $SLURM_JOB_NAME $SLURM_JOB_NODELIST' | sbatch -W
    expect 'scan n[1-2] scan n[1-2]' words cat out.2 out.3
}

test_completing_jobs() {
    gate up stop
    local job
    expect '' scontrol completing
    job=$(submit -w n2 --wrap 'trap "" TERM; echo >up; read -r _ <stop')
    await_gate up
    scancel "$job"
    expect_match "^JobId=$job EndTime=[0-9T:-]{19} CompletingTime=00:[0-9:]{5} Nodes\(COMPLETING\)=n2 $" scontrol completing
    expect '["CANCELLED","COMPLETING"]' jq -c '.jobs[].job_state' < <(squeue --json -j "$job")
    open_gate stop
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
