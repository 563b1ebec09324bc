/* Commands that are programs of their own, so that the others carry no scheduler or database. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/tool.h"
#include "cmd/commands.h"
#include "ipc/local.h"

static int program_run(const char *name, char **argv)
{
    g_autofree char *program = local_program_path(name);
    execv(program, argv);
    tool_error("cannot run %s: %s", program, g_strerror(errno));
    return EXIT_FAILURE;
}

int simulate_main(int argc, char **argv)
{
    return program_run("drover-simulate", argv);
}

int store_main(int argc, char **argv)
{
    return program_run("drover-store", argv);
}

int events_main(int argc, char **argv)
{
    return program_run("drover-events", argv);
}

int web_main(int argc, char **argv)
{
    return program_run("drover-web", argv);
}
