# The limits that VSizeFactor and UsePAM put on a job's processes.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_Core_Memory VSizeFactor=150 \
        'NodeName=n1 Sockets=2 CoresPerSocket=2 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES'
}

test_address_space_follows_memory() {
    sbatch -Q --wait --mem=200 -o limit --wrap 'ulimit -H -v'
    expect 307200 cat limit
    expect 153600 srun --mem=100 sh -c 'ulimit -H -v'
}

# The service's file is in the test's own mount namespace.
test_pam_sets_the_limits_of_a_job() {
    needs_root
    config_apply UsePAM=1 VSizeFactor=0
    mount -t tmpfs -o mode=755 pam /etc/pam.d
    trap 'umount /etc/pam.d; config >"$LAB/slurm.conf"; scontrol reconfigure' EXIT
    lines 'ada - nofile 300' 'ada soft msgqueue 1000' >limits.conf
    lines 'session required pam_succeed_if.so quiet user != bob' \
        "session required pam_limits.so conf=$PWD/limits.conf" >/etc/pam.d/slurm
    chmod 1777 .
    as ada sbatch -Q --wait -o out --wrap 'bash -c "ulimit -Hn; ulimit -Sq"; srun bash -c "ulimit -Sn"'
    expect '300 1000 300' words cat out
    job=$(as bob sbatch --parsable --wrap true)
    eventually expect_match 'opens no session for bob' drover why "$job"
    eventually expect idle sinfo -h -p main -o %T
}
