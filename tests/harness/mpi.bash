# MPI programs, and two hosts to run them on that reach each other only over the network.
# shellcheck disable=SC2034

# shellcheck source=tests/harness/hosts.bash
. "$TESTS/harness/hosts.bash"

# Only Open MPI is held to the network. With UCX_TLS=tcp, about half of MPICH 4.0's runs never leave
# MPI_Finalize, even under its own mpiexec on one host.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=tcp,vader,self OMPI_MCA_mpi_yield_when_idle=1

BLOCK='n1:2 n1:2 n2:2 n2:2'
CYCLIC='n1:2 n2:2 n1:2 n2:2'
FOUR=(-N2 --ntasks-per-node=2)

# programs_build: makes $LAB/openmpi and $LAB/mpich, which print each rank's host and how many
# ranks the library believes to be there. Given a word, rank 3 fails in that way instead.
programs_build() {
    [[ ! -e $LAB/mpich ]] || return 0
    cat >census.c <<'END'
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words)
{
    int rank, size, neighbours;
    char host[32], mine[64], all[8][64];
    MPI_Comm node;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (count > 1) {
        /* A rank that is still in MPI_Init would fail on its own account. */
        MPI_Reduce(&rank, &neighbours, 1, MPI_INT, MPI_SUM, 3, MPI_COMM_WORLD);
        if (rank == 3 && strcmp(words[1], "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, 7);
        if (rank == 3)
            raise(SIGKILL);
        pause();
    }
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    gethostname(host, sizeof(host));
    snprintf(mine, sizeof(mine), "%s:%d", host, neighbours);
    MPI_Gather(mine, 64, MPI_CHAR, all, 64, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < size; i++)
        printf("%s%c", all[i], i + 1 < size ? ' ' : '\n');
    return MPI_Finalize();
}
END
    mpicc.openmpi -o "$LAB/openmpi" census.c
    mpicc.mpich -o "$LAB/mpich" census.c
}

ada() { await_release && on n1 as ada timeout "$PATIENCE" "$@"; }
last_job() { sacct -anXP -o jobid | tail -n 1; }

# in_job COMMAND: the output of a batch job of four tasks that runs it.
in_job() {
    ada sbatch -Q --wait -o job.out "${FOUR[@]}" --wrap "$1" >/dev/null || cat job.out >&2
    cat job.out
}
