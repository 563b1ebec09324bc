# Scripts that were written for PBS and LSF.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_CPU_Memory \
        'NodeName=n[1-3] CPUs=4 RealMemory=4000 Features=quick,new' \
        'PartitionName=hour Nodes=ALL Default=YES MaxTime=60' 'PartitionName=half Nodes=ALL MaxTime=30'
}

show() { squeue -h -t all -j "$1" -o "$2"; }

test_pbs_lines() {
    lines '#!/bin/sh' '#PBS -N pb -q half -h' '#PBS -l nodes=2:ppn=2,walltime=00:10:00,mem=1gb' \
        '#PBS -j oe -V -m abe' '#SBATCH -J sb' true >torque.sh
    job=$(submit torque.sh)
    expect 'pb half JobHeldUser 2 4 10:00 1G' show "$job" '%j %P %r %D %C %l %m'
    expect BEGIN,END,FAIL field "$job" MailType
    expect 'mine half' show "$(submit -J mine torque.sh)" '%j %P'
    expect 'sb hour' show "$(submit -H --ignore-pbs torque.sh)" '%j %P'
    lines '#!/bin/sh' '#PBS -h -l select=2:ncpus=4:mpiprocs=2:mem=100mb' true >pro.sh
    job=$(submit pro.sh)
    expect '2 8 100M' show "$job" '%D %C %m'
    expect 2 field "$job" CPUs\\/Task
}

test_lsf_lines() {
    lines '#!/bin/sh' '#BSUB -J scan[2-3]' '#BSUB -n 2 -R "span[ptile=1]" -o out.%I' \
        'echo $SLURM_JOB_NAME $SLURM_JOB_NODELIST' | sbatch -W
    expect 'scan n[1-2] scan n[1-2]' words cat out.2 out.3
}
