#include "model/mpi_kind.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

const struct mpi_kind mpi_kinds[] = {
    { "none", NULL },
    { "pmi2", "drover-pmi", .uses_fd = true },
    { "pmix", "drover-pmix" },
    { NULL },
};

const struct mpi_kind *mpi_kind_find(const char *name)
{
    if (g_str_has_prefix(name, "mpi/"))
        name += strlen("mpi/");
    /* One server speaks to the clients of every version. */
    if (g_pattern_match_simple("pmix_v?", name) && g_ascii_isdigit(name[strlen("pmix_v")]))
        name = "pmix";
    for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++)
        if (g_ascii_strcasecmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

bool mpi_is_wanted(const char *name)
{
    return *name && strcmp(name, "none") != 0;
}

int mpi_abort_exit_code(int code)
{
    return (code & G_MAXUINT8) ?: code != 0;
}

char *mpi_step_name(const Step *step)
{
    return g_strdup_printf("drover.%" PRIu64 ".%u.%u", step->job_id, step->attempt, step->id);
}
