# stall_outlast LOG CAUSE: what must hold while commits wait, on either database. The caller defines
# stall_begin and stall_end, and LOG is the controller's.
stall_outlast() {
    local running held
    gate started finish
    running=$(submit -w n2 -o out --wrap 'echo >started; read -r _ <finish; srun echo stepped')
    held=$(submit --hold --wrap true)
    await_gate started
    stall_begin

    refused 1 "in doubt.*$2" sbatch -J doubtful --wrap 'echo ran >>runs'
    expect '' sinfo -hN --dead
    refused 1 "nothing was changed.*$2" sbatch -J refused --wrap 'touch ghost'
    refused 1 "nothing was changed.*$2" scancel "$held"
    eventually expect "$(lines "$running RUNNING" "$held PENDING")" squeue -h -S i -o '%i %T'
    expect 'RUNNING|0:0' outcome "$running"
    expect '' sacct -nX --name doubtful
    refused 0 "is UP.*changes are refused.*$2|changes are refused.*$2.*is UP" scontrol ping
    refused 1 "changes are refused.*$2" drover doctor
    grep -q "cannot write to the store.*$2" "$1"
    open_gate finish
    eventually grep -q "srun: waiting for the controller.*$2" out

    stall_end
    timeout "$PATIENCE" drover wait "$running"
    grep -qx stepped out
    eventually expect COMPLETED sacct -nXP --name doubtful -o state
    expect ran cat runs
    expect PENDING field "$held" JobState
    expect '' sacct -nX --name refused
    expect '' sinfo -hR
    [[ ! -e ghost ]]
}
