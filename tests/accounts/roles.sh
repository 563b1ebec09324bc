# Operators, administrators, coordinators and PrivateData.

config() {
    cat <<'END'
ClusterName=test
PrivateData=jobs,users,nodes,partitions
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
END
}

people_add() {
    needs_root
    manage delete user ada,bob >/dev/null || true
    manage add account mine,other MaxJobs=5 >/dev/null || true
    manage add user ada Account=mine
    manage add user bob Account=mine,other
}

test_a_coordinator_manages_one_account_within_its_limits() {
    people_add
    manage add coordinator Account=mine Names=ada
    as ada sacctmgr -iQ modify user bob where account=mine set MaxJobs=3
    refused 1 'above the account' as ada sacctmgr -i modify user bob account=mine set MaxJobs=6
    refused 1 denied as ada sacctmgr -i modify account mine set MaxJobs=6
    as ada sacctmgr -iQ modify user bob set MaxJobs=2 # His other association is hidden from her.
    refused 1 denied as ada sacctmgr -i modify user ada set AdminLevel=Operator
    expect "$(lines 'mine|2' 'other|5')" sacctmgr -nP show assoc user=bob format=account,maxjobs
    sed -i /^PrivateData/d "$LAB/slurm.conf" && scontrol reconfigure
    refused 1 'denied.*user bob in account other' as ada sacctmgr -i modify user bob set MaxJobs=1
    config_restore

    local near far
    near=$(as bob sbatch --parsable -H --wrap true)
    far=$(as bob sbatch --parsable -H -A other --wrap true)
    expect "$near" as ada squeue -h -o %i
    as ada scancel "$near" "$far" 2>/dev/null || true
    expect "$far" squeue -h -o %i
}

test_only_an_operator_grants_a_wckey() {
    people_add
    manage add coordinator Account=mine Names=ada
    manage modify user bob set WCKeys=a,b DefaultWCKey=a
    local user setting
    for user in bob ada; do
        for setting in WCKeys+=c WCKeys=a DefaultWCKey=c; do
            refused 1 'only an operator' as $user sacctmgr -i modify user bob set $setting
            refused 1 'only an operator' as $user sacctmgr -i add user bob Account=mine $setting
        done
    done
    refused 1 'only an operator' as ada sacctmgr -i add user cy Account=mine WCKeys=c
    as bob sacctmgr -iQ modify user bob set DefaultWCKey=b DefaultAccount=other DefaultQOS=normal
    refused 1 denied as bob sacctmgr -i modify user bob set DefaultQOS=normal Fairshare=9
    expect 'a,b|b|other' sacctmgr -nP show user bob format=wckeys,defaultwckey,defaultaccount
}

test_a_coordinator_cannot_move_or_reset_usage() {
    people_add
    manage add account left,right,gone
    manage add account sub Parent=left
    manage add coordinator Account=left,right Names=ada
    manage delete account gone
    refused 1 'another part of the tree' as ada sacctmgr -i modify account sub set Parent=right
    refused 1 'another part of the tree' as ada sacctmgr -i add account gone Parent=left
    refused 1 'reset usage' as ada sacctmgr -i add user bob Account=sub RawUsage=0
    manage delete account left,right,sub
}

# answer USER ACCOUNT: what cy is told of edits that name them, with those names taken out.
answer() {
    local edit
    for edit in "modify user $1 set Fairshare=7" "modify user where account=$2 set Fairshare=7" \
        "modify account $2 set MaxJobs=1" "modify user cy set DefaultAccount=$2" "delete user $1" \
        "delete account $2" "add user $1 Account=$2" "add user cy Account=$2" "add account $2" \
        "add coordinator Account=$2 Names=$1" "modify user $1,cy set DefaultQOS=normal"; do
        # shellcheck disable=SC2086
        as cy sacctmgr -i $edit 2>&1 || echo refused
    done | sed "s/\b$1\b/USER/g; s/\b$2\b/ACCOUNT/g"
}

test_a_refusal_tells_nothing_of_what_is_hidden() {
    people_add
    echo 'cy:*:4103:4103::/:/bin/sh' >>"$LAB/etc/passwd" && echo cy:x:4103: >>"$LAB/etc/group"
    manage add user cy Account=other
    sed -i 's/^PrivateData=.*/&,accounts/' "$LAB/slurm.conf" && scontrol reconfigure
    expect "$(answer nobody7 missing)" answer ada mine
    expect_match 'user cy in account ACCOUNT' answer ada mine
    manage add coordinator Account=mine Names=ada
    refused 1 'account fresh: .*above' as ada sacctmgr -i add account fresh Parent=mine MaxJobs=99
    manage delete user cy
    config_restore
}

test_nobody_grants_a_level_above_their_own() {
    people_add
    manage modify user ada set AdminLevel=Operator
    refused 1 'above their own' as ada sacctmgr -i modify user bob set AdminLevel=Admin
    refused 1 denied as ada sacctmgr -i add qos fast
    refused 1 administrators as ada scontrol update node=n1 comment=x
    as ada scancel "$(as bob sbatch --parsable -H --wrap true)"
    manage modify user bob set AdminLevel=Admin
    refused 1 'above their own' as ada sacctmgr -i delete user bob
    as bob scontrol update node=n1 comment=x
}

test_private_data_hides_what_is_others() {
    people_add
    local job
    job=$(as bob sbatch --parsable -H --wrap true)
    expect '' as ada squeue -h
    expect '' as ada sacct -nX -j "$job"
    expect "$job" as bob sacct -nXP -j "$job" -o jobid
    expect ada as ada sacctmgr -nP show user format=user
    refused 1 denied as ada sinfo
    refused 1 'there is no partition "mian"[^,.;]*$' as ada sbatch -p mian --wrap true
}
