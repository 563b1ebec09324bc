# Each task is told which of its step's GPUs to use.
# shellcheck disable=SC2016

config() {
    cat >"$LAB/gres.conf" <<'END'
NodeName=n1 Name=gpu File=/dev/stand-in[0-3]
NodeName=amd Name=gpu File=/dev/stand-in[0-1] Flags=amd_gpu_env
NodeName=mixed Name=gpu Type=big File=/dev/stand-in[0-1]
NodeName=mixed Name=gpu Type=small File=/dev/stand-in[2-5]
END
    cat <<'END'
ClusterName=test
DefMemPerCPU=100
KillWait=1
GresTypes=gpu
NodeName=DEFAULT CPUs=64 RealMemory=8000
NodeName=n1 Gres=gpu:4
NodeName=amd Gres=gpu:2
NodeName=mixed Gres=gpu:big:2,gpu:small:4
PartitionName=mixed Nodes=mixed
PartitionName=main Nodes=n1 Default=YES
PartitionName=both Nodes=n1,amd
END
}

selected() { await_release && srun -Q -l "$@" printenv CUDA_VISIBLE_DEVICES | sort -n | cut -d' ' -f2 | xargs; }
variables() { await_release && srun -Q "${@:2}" env | grep -E "^($1)=" | sort | xargs; }

test_each_vendors_variable_is_set_unless_the_site_chooses() {
    local all='CUDA_VISIBLE_DEVICES|ROCR_VISIBLE_DEVICES|ZE_AFFINITY_MASK|GPU_DEVICE_ORDINAL'
    expect 'CUDA_VISIBLE_DEVICES=0,1 GPU_DEVICE_ORDINAL=0,1 ROCR_VISIBLE_DEVICES=0,1 ZE_AFFINITY_MASK=0,1' variables "$all" -G2
    expect 'ROCR_VISIBLE_DEVICES=0' variables "$all" -p both -w amd -G1
}

test_bindings() {
    expect '0,1,2,3 0,1,2,3' selected -n2 -G4 --gpu-bind=closest
    expect '0,1,2,3 0,1,2,3' selected -n2 --gpus-per-task=2 --gpu-bind=none
    expect '3 3 1 3' selected -n4 -G4 --gpu-bind=map_gpu:3*2,1
    expect '0,2 1,3' selected -n2 -G4 --gpu-bind=mask_gpu:0x5,a
    expect '0 0 1 1 0' selected -n5 -G2 --gpu-bind=single:2
    expect '0,1 2,3' selected -n2 -G4 --tres-bind=gres/gpu:per_task:2
    expect '1 0' selected -n2 -G2 --tres-bind=gres/gpu:map:1,0
    await_release
    expect_match 'gpu-bind=MASK - n1, task  1  1 \[[0-9]+\]: mask 0x2 set' \
        eval 'srun -Q -n2 --gpus-per-task=1 --gpu-bind=verbose true 2>&1'
}

test_each_task_has_the_types_that_it_asked_for() {
    expect '0,2,3 1,4,5' selected -p mixed -n2 --gpus-per-task=big:1,small:2
    expect '0,2 1,3' selected -p mixed -n2 --tres-per-task=gres/gpu:small=1,gres/gpu:big=1
}

test_bad_bindings_are_refused() {
    refused 1 'gpu-bind.*"nearest" is not closest' sbatch -G1 --gpu-bind=nearest --wrap true
    refused 1 'gpu-bind.*"0"' srun -G1 --gpu-bind=single:0 true
    refused 1 'only GPUs can be bound' srun -G1 --tres-bind=gres/gpu:closest+gres/nic:closest true
    refused 1 "names GPU 2, and here the step's are numbered 0-1" srun -Q -G2 --gpu-bind=map_gpu:2 true
}

test_steps_inherit_how_their_job_asked() {
    local show='srun -l printenv CUDA_VISIBLE_DEVICES | sort | cut -d" " -f2 | xargs'
    await_end "$(submit -n2 --gpus-per-task=2 -o per-task --wrap "$show")" \
        "$(submit -n2 --tres-per-task=gres/gpu=1 -o tres --wrap "$show; echo \$SLURM_TRES_PER_TASK")" \
        "$(submit -G2 --ntasks-per-gpu=2 -o shared --wrap "$show")"
    await_end "$(submit -n2 -G2 --gpu-bind=map_gpu:1,0 -o bound --wrap "$show")"
    expect '0,1 2,3' cat per-task
    expect_match $'^(0 1|2 3)\ngres/gpu=1$' cat tres
    expect_match '^(0 0 1 1|2 2 3 3)$' cat shared
    expect '1 0' cat bound
}

test_steps_ask_in_each_way() {
    cat >job <<'END'
#!/bin/sh
count() { srun "$@" sh -c 'echo ${SLURM_GPUS_ON_NODE:-0}' | sort | xargs; }
count
count --gpus=3
count --gpus-per-node=1
count -n2 --gpus-per-task=1
count -n1 --gpus=1 --cpus-per-gpu=2 --mem-per-gpu=50M
count --gpus=0
END
    await_end "$(submit -p both -N2 -n2 -c2 --gpus-per-node=2 -o out job)"
    expect "$(lines '2 2' '1 2' '1 1' '1 1' 1 '0 0')" cat out
}

test_a_jobs_gpus_do_not_reach_a_job_that_it_submits() {
    await_end "$(srun -Q -G1 --gpu-bind=closest sbatch --parsable -o inner --wrap 'env | grep -cE "^(CUDA_VIS|SLURM_.*GPU)"')"
    expect 0 cat inner
    CUDA_VISIBLE_DEVICES=7 expect 7 selected -n1
}
