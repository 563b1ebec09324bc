# --hint, --cpu-freq and CpuFreqGovernors, as a job meets them.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_Core_Memory CpuFreqGovernors=OnDemand \
        'NodeName=n[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=4000' \
        'PartitionName=main Nodes=ALL Default=YES'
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
