# Refusals name nothing that PrivateData hides, and answer a right guess as they do a wrong one.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
FirstJobId=1001
PrivateData=jobs,partitions,reservations
NodeName=n[1-2] CPUs=4 RealMemory=1000
PartitionName=main Nodes=n[1-2] Default=YES
PartitionName=club Nodes=n1 AllowGroups=physics
PartitionName=far Nodes=n1 AllocNodes=elsewhere
PartitionName=paid Nodes=n1 AllowAccounts=patrons
END
}

# answer COMMAND...: all that bob learns from it.
answer() { as bob "$@" 2>&1 </dev/null || echo "exit $?"; }

# alike RIGHT WRONG COMMAND...: bob gets one answer, whichever guess takes the place of GUESS.
alike() {
    local command=("${@:3}") right wrong
    right=$(answer "${command[@]//GUESS/$1}")
    wrong=$(answer "${command[@]//GUESS/$2}")
    expect "${right//"$1"/GUESS}" echo "${wrong//"$2"/GUESS}"
}

test_no_refusal_names_the_owner_of_a_hidden_job() {
    needs_root
    local job command
    job=$(as ada sbatch --parsable -o /dev/null --wrap 'exec srun sleep 600')
    await_start "$job"
    for command in scancel 'scancel -s USR1' 'scontrol '{hold,release,requeue,suspend,top,'write batch_script'} \
        'scontrol update Comment=x JobId=@' 'scontrol notify @ hello' 'sattach @.0' 'srun --jobid=@ true' \
        'sbcast -j @ /bin/true /tmp/copy' 'sstat -j' 'drover wait' 'drover why' seff; do
        [[ $command == *@* ]] || command+=' @'
        # shellcheck disable=SC2086
        answer ${command/@/$job} >said
        refused 1 '^$' grep -wE "ada|$(id -u ada)|RUNNING" said
    done
    expect RUNNING squeue -h -j "$job" -o %T
}

test_no_guess_at_a_hidden_job_is_confirmed() {
    needs_root
    local job array
    job=$(as ada sbatch --parsable -H -J secret -A fund --wrap true)
    array=$(as ada sbatch --parsable -H -a 77 --wrap true)
    alike secret mistaken scancel -n GUESS "$job"
    alike fund mistaken scancel -A GUESS "$job"
    alike ada root scancel -u GUESS "$job"
    alike PENDING RUNNING scancel -t GUESS "$job"
    alike secret mistaken scontrol hold Name=GUESS
    alike "$job" 987654 scontrol show job GUESS
    alike "$array" 987654 squeue -j GUESS
    alike _77 _78 scancel "${array}GUESS"
    alike _77 _78 scontrol hold "${array}GUESS"
    alike _77 _78 srun --jobid="${array}GUESS" true
    expect 'PENDING PENDING' words squeue -h -o %T
}

test_a_hidden_reservation_is_one_that_does_not_exist() {
    needs_root
    scontrol create reservation Reservation=merger Nodes=n2 Users=ada StartTime=now Duration=30
    alike merger mistaken sbatch --reservation=GUESS --wrap true
    alike merger mistaken scontrol delete Reservation=GUESS
    expect_match 'ReservationName=merger' as ada scontrol show node n2
    expect_match 'ReservationName=.private' as bob scontrol show node n2
    scontrol delete Reservation=merger
}

test_a_partition_keeps_its_lists_to_itself() {
    needs_root
    refused 1 'groups of its AllowGroups' as bob sbatch -p club --wrap true
    refused 1 'only from its AllocNodes' as bob sbatch -p far --wrap true
    expect_match "does not admit the job's account" as bob drover why "$(as bob sbatch --parsable -p paid --wrap true)"
}

users_seen_by() { words setpriv --reuid "$1" --regid "$1" --clear-groups sacctmgr -nP show assoc format=user; }

# A large registry is listed from the store, which knows nothing of look-ups that have failed.
test_a_uid_without_a_name_sees_no_records_of_its_last_owner() {
    needs_root
    config_add PrivateData=users,accounts && scontrol reconfigure
    cp /etc/passwd passwd
    echo 'gone:*:5041:5041::/:/bin/sh' >>"$LAB/etc/passwd"
    manage add user "gone,$(seq -s, -f u%g 1100)" Account=root
    expect gone users_seen_by 5041
    cat passwd >"$LAB/etc/passwd"
    expect '' users_seen_by 5041
}
