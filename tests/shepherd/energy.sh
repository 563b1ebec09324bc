# The energy that jobs and steps use.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_Core_Memory \
        'NodeName=n1 Sockets=2 CoresPerSocket=2 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES'
}

# The sensors are files in the test's own mount namespace.
test_energy_is_counted_across_a_wrap() {
    needs_root
    local zone=/sys/class/powercap/intel-rapl:0 meter=/sys/class/hwmon/hwmon0/device joules
    config_apply AcctGatherEnergyType=acct_gather_energy/rapl
    mount -t tmpfs sensors /sys/class
    trap 'umount /sys/class; config_restore' EXIT
    mkdir -p $zone $zone:0 $meter
    echo package-0 >$zone/name
    echo core >$zone:0/name
    echo 5000000000 >$zone/max_energy_range_uj
    echo 4000000000 | tee $zone/energy_uj >$zone:0/energy_uj
    job=$(submit --wait --wrap "echo 4900000000 | tee $zone/energy_uj >$zone:0/energy_uj
        srun sh -c 'echo 500000000 >$zone/energy_uj'; ! srun -l -o /proc/x%n true")
    expect "$(lines '1.50K|1500' '1.50K|1500' '600|600' '0|0')" sacct -nP -j "$job" -o ConsumedEnergy,ConsumedEnergyRaw

    echo power_meter >$meter/name
    echo 1000000000 >$meter/power1_average
    echo AcctGatherEnergyType=acct_gather_energy/ipmi >>"$LAB/slurm.conf"
    scontrol reconfigure 2>/dev/null
    job=$(submit --wait --wrap 'sleep 1')
    (($(sacct -nXP -j "$job" -o ConsumedEnergyRaw) >= 100))
    joules=$(sacct -anXP -S now-1hours -o ElapsedRaw,ConsumedEnergyRaw | awk -F'|' '$1 { sum += $2 } END { print sum }')
    expect "$joules" sreport -nP cluster utilization start=now-1hours end=now+1hours format=energy
}
