# CUDA finds the GPUs that a job was given, however they are numbered, and none is in MIG mode.
# shellcheck disable=SC2016

# shellcheck source=tests/harness/nvml.bash
. "$TESTS/harness/nvml.bash"
# The files' numbers, NVML's indexes, the bus and the GPUs' speeds each give another order.
lines '1 0 NVIDIA A100' '0 0 NVIDIA T4' '3 0 Display Card' '2 0 NVIDIA A100' >"$LAB/nvml/gpus"
lines '3 10' '2 20' '0 30' '1 40' >"$LAB/nvml/buses"

# Prints the files of the GPUs that CUDA would use, by the rules in its manual.
cat >"$LAB/cuda" <<'END'
#!/bin/bash
order=(2 1 0 3) open=()
[[ $CUDA_DEVICE_ORDER != PCI_BUS_ID ]] || order=(3 2 0 1)
for minor in "${order[@]}"; do
    [[ $( (: <"/dev/nvidia$minor") 2>&1) == *'not permitted' ]] || open+=("$minor")
done
for gpu in ${CUDA_VISIBLE_DEVICES//,/ }; do
    if [[ $gpu == GPU-* ]]; then echo "nvidia${gpu#GPU-}"; else echo "nvidia${open[gpu]}"; fi
done | sort | xargs
END
chmod 755 "$LAB/cuda"

LISTED=('Name=gpu Type=t4 File=/dev/nvidia0' 'Name=gpu Type=a100 File=/dev/nvidia[1-2]')

config() {
    lines "${LISTED[@]}" >"$LAB/gres.conf"
    lines ClusterName=test DefMemPerCPU=100 KillWait=1 GresTypes=gpu,shard \
        'NodeName=n1 CPUs=8 RealMemory=8000 Gres=gpu:t4:1,gpu:a100:2,shard:t4:2' \
        'PartitionName=main Nodes=n1 Default=YES'
}

run() { await_release && timeout "$PATIENCE" srun -Q "$@"; }
resumed() { scontrol update nodename=n1 state=resume 2>/dev/null; expect idle sinfo -h -o %T; }

# set_up CONFINED MIG A100S GRES_LINE...
set_up() {
    needs_root
    config | sed "s/a100:2/a100:$3/" >"$LAB/slurm.conf"
    echo "ConstrainDevices=$1" >"$LAB/cgroup.conf"
    printf %s "$2" >"$LAB/nvml/mig"
    lines "${@:4}" >"$LAB/gres.conf"
    scontrol reconfigure
}

each_gpu_check() {
    expect nvidia0 run -G t4:1 "$LAB/cuda"
    expect nvidia0 run --gres=shard:1 "$LAB/cuda"
    CUDA_DEVICE_ORDER=FASTEST_FIRST expect 'nvidia1 nvidia2' run -G a100:2 "$LAB/cuda"
    expect 0,1,2 run -G3 printenv SLURM_STEP_GPUS
    expect nvidia0 run -n1 --gpus-per-task=t4:1,a100:2 --gpu-bind=per_task:1 "$LAB/cuda"
}

test_listed_gpus_with_confinement() {
    set_up yes '' 2 "${LISTED[@]}"
    each_gpu_check
    expect '1 nvidia1' words run -G a100:1 sh -c "echo \$SLURM_STEP_GPUS; $LAB/cuda"
}

test_listed_gpus_without_confinement() {
    set_up no '' 2 "${LISTED[@]}"
    each_gpu_check
    await_end "$(submit -G t4:1 -o out --wrap "$LAB/cuda")"
    expect nvidia0 cat out
}

test_detected_gpus_without_confinement() {
    set_up no '' 2 AutoDetect=nvml
    each_gpu_check
}

test_a_listed_gpu_that_enters_mig_mode_drains_the_node() {
    set_up yes '' 2 "${LISTED[@]}"
    run -G1 true
    echo 2 >"$LAB/nvml/mig"
    eventually eval 'scontrol reconfigure; expect_match "/dev/nvidia2 is in MIG mode" sinfo -h -o %E'
    refused 1 "nvidia2 is in MIG mode" scontrol update nodename=n1 state=resume
    expect drained sinfo -h -o %T
    : >"$LAB/nvml/mig"
    eventually eval 'scontrol reconfigure; resumed'
    each_gpu_check
}

test_a_gpu_in_mig_mode_is_not_detected_as_one_to_schedule() {
    set_up yes 2 2 AutoDetect=nvml
    eventually expect_match 'configured \(2 < 3\): /dev/nvidia2 is in MIG mode' sinfo -h -o %E
    set_up yes 2 1 AutoDetect=nvml
    eventually resumed
    expect_match '/dev/nvidia2 is in MIG mode' scontrol show node n1
    expect nvidia1 run -G a100:1 "$LAB/cuda"
    refused 1 'not permitted' run -G2 cat /dev/nvidia2
}

test_beside_a_gpu_in_mig_mode_unconfined_jobs_get_uuids() {
    set_up no 2 1 "${LISTED[0]}" 'Name=gpu Type=a100 File=/dev/nvidia1'
    expect GPU-1 run -G a100:1 printenv CUDA_VISIBLE_DEVICES
}
