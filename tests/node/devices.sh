# A job opens only its own devices.

config() {
    cat >"$LAB/gres.conf" <<END
Name=gpu File=$LAB/dev/gpu[0-3]
Name=disk File=$LAB/dev/disk
END
    cat <<'END'
ClusterName=test
DefMemPerCPU=100
KillWait=1
GresTypes=gpu,disk
NodeName=n1 CPUs=64 RealMemory=8000 Gres=gpu:4,disk:1
PartitionName=main Nodes=n1 Default=YES
END
}

# No driver has major 60, so an open that the cgroup allows fails further on, in another way.
mkdir "$LAB/dev"
if ((EUID == 0)); then
    mount -t tmpfs -o mode=755 tmpfs "$LAB/dev"
    for minor in 0 1 2 3; do mknod -m 666 "$LAB/dev/gpu$minor" c 60 $minor; done
    mknod -m 666 "$LAB/dev/disk" b 60 0
fi
cat >"$LAB/reach" <<'END'
#!/bin/bash
for device in "${0%/*}"/dev/*; do
    [[ $( (: <"$device") 2>&1) == *'not permitted' ]] || printf '%s ' "${device##*/}"
done
echo "as ${CUDA_VISIBLE_DEVICES-none}"
END
chmod 755 "$LAB/reach"

confinement_check() {
    local other
    other=$(submit --gpus=1 --wrap 'exec sleep 300')
    await_start "$other"
    await_end "$(as ada sbatch --parsable -n2 --gres=gpu:2,disk -o out --wrap "
        $LAB/reach
        srun -n1 --gpus=1 $LAB/reach
        srun -n1 --gres=none $LAB/reach
        srun -n1 --gpus=0 $LAB/reach
        srun -n2 --gpus-per-task=1 $LAB/reach | sort")"
    expect "$(lines 'disk gpu1 gpu2 as 0,1' 'gpu1 as 0' 'as none' 'as none' 'gpu1 gpu2 as 0' 'gpu1 gpu2 as 1')" cat out
    expect 'as none' srun -Q "$LAB/reach"
}

test_jobs_and_steps_open_only_their_own_and_tasks_their_siblings() {
    needs_root
    confinement_check
}

test_the_same_holds_with_the_devices_controller_of_v1() {
    needs_root
    # Without v1 there is no other means, and the node has to say so.
    crash n1
    DROVER_WITHOUT=device-bpf revive
    if [[ -d /sys/fs/cgroup/devices ]]; then
        confinement_check
        expect_match ':devices:[^'$'\n'']*/drover-' srun -Q cat /proc/self/cgroup
    else
        eventually expect_match "can open one another's devices" scontrol show node n1
        expect 'disk gpu0 gpu1 gpu2 gpu3 as 0' srun -Q --gpus=1 "$LAB/reach"
    fi
}

test_a_site_can_turn_confinement_off() {
    echo ConstrainDevices=no >"$LAB/cgroup.conf"
    scontrol reconfigure
    await_start "$(submit --gpus=1 --wrap 'exec sleep 300')"
    expect_match '^(disk gpu0 gpu1 gpu2 gpu3|\*) as 1,2$' srun -Q --gpus=2 "$LAB/reach"
    rm "$LAB/cgroup.conf"
    scontrol reconfigure
}

test_hooks_are_told_the_gpus_by_the_nodes_numbers() {
    lines '#!/bin/sh' "echo \$SLURM_JOB_GPUS \$CUDA_VISIBLE_DEVICES >>$PWD/told" >prolog
    chmod 755 prolog
    echo "Prolog=$PWD/prolog" >>"$LAB/slurm.conf"
    scontrol reconfigure
    await_start "$(submit --gpus=1 --wrap 'exec sleep 300')"
    srun -Q --gpus=2 true
    expect_match '1,2 1,2' cat told
}
