#include "node/login_shell.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/input_limits.h"
#include "node/launch.h"

/* Login scripts print things too. The command is the same in sh, csh and fish. */
#define MARK "DROVER_LOGIN_ENVIRONMENT"
#define PRINT_MARK "/usr/bin/printf '\\000" MARK "\\000'"
#define PRINT_ENVIRONMENT PRINT_MARK "; /usr/bin/env -0; " PRINT_MARK

struct login {
    const User *user;
    struct launch *launch;
    uint32_t seconds;
    int64_t deadline;
    int output;
    char *arguments[4];
    char **environment;
};

static char **first_environment(const User *user)
{
    char **environment = g_environ_setenv(NULL, "PATH", "/usr/local/bin:/usr/bin:/bin", true);
    environment = g_environ_setenv(environment, "HOME", user->home, true);
    environment = g_environ_setenv(environment, "SHELL", user->shell, true);
    environment = g_environ_setenv(environment, "USER", user->name, true);
    return g_environ_setenv(environment, "LOGNAME", user->name, true);
}

struct login *login_start(struct cgroup *cgroup, const User *user, uint32_t seconds, GError **error)
{
    g_autoptr(Login) login = g_new0(struct login, 1);
    login->user = user;
    login->seconds = seconds;
    login->deadline = g_get_monotonic_time() + (int64_t)seconds * G_USEC_PER_SEC;
    login->output = memfd_create("login-environment", MFD_CLOEXEC);
    if (login->output < 0) {
        fault_set_errno(error, "cannot make a file for the login environment");
        return NULL;
    }
    g_autofree char *shell = g_path_get_basename(user->shell);
    login->arguments[0] = g_strconcat("-", shell, NULL); /* The dash makes it a login shell. */
    login->arguments[1] = "-c";
    login->arguments[2] = PRINT_ENVIRONMENT;
    login->environment = first_environment(user);
    struct launch_plan plan = {
        .cgroup = cgroup,
        .user = user,
        .work_dir = "/", /* A node need not have the user's home. */
        .streams = { { .path = "/dev/null" }, { .fd = login->output }, { .path = "/dev/null" } },
        .program = user->shell,
        .search_path = true,
        .arguments = login->arguments,
        .environment = login->environment,
    };
    login->launch = launch_start(&plan, error);
    return login->launch ? g_steal_pointer(&login) : NULL;
}

pid_t login_pid(const struct login *login)
{
    return launch_pid(login->launch);
}

int64_t login_deadline(const struct login *login)
{
    return login->deadline;
}

/* Returns whether it was still running. Its pid is safe to use only until it has been reaped. */
static bool shell_kill(const struct login *login)
{
    pid_t pid = login_pid(login);
    siginfo_t ended = { 0 };
    if (waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended.si_pid != 0)
        return false;
    kill(pid, SIGKILL);
    kill(-pid, SIGKILL);
    return true;
}

/* What lies between the marks, less what describes that shell alone. NULL without both marks. */
static GBytes *variables_extract(const char *text, size_t size)
{
    static const char *const dropped[] = { "PWD=", "OLDPWD=", "SHLVL=", "_=" };
    g_autoptr(GString) packed = NULL;
    for (const char *entry = text; entry < text + size; entry += strlen(entry) + 1) {
        if (strcmp(entry, MARK) == 0) {
            if (packed)
                return g_string_free_to_bytes(g_steal_pointer(&packed));
            packed = g_string_new(NULL);
        }
        bool wanted = packed && strchr(entry, '=');
        for (size_t i = 0; wanted && i < G_N_ELEMENTS(dropped); i++)
            wanted = !g_str_has_prefix(entry, dropped[i]);
        if (wanted)
            g_string_append_len(packed, entry, (gssize)strlen(entry) + 1);
    }
    return NULL;
}

/* Only the end is read, however much the login scripts printed. */
static GBytes *output_read(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    off_t wanted = MIN(status.st_size, MAX_ENVIRONMENT_BYTES);
    g_autofree char *text = g_malloc0((size_t)wanted + 1);
    ssize_t size = pread(fd, text, (size_t)wanted, status.st_size - wanted);
    return size > 0 ? variables_extract(text, (size_t)size) : NULL;
}

GBytes *login_finish(struct login *login, GError **error)
{
    const User *user = login->user;
    bool late = shell_kill(login);
    GBytes *variables = output_read(login->output);
    if (variables)
        return variables;
    enum launch_outcome outcome = launch_outcome(login->launch, error);
    if (outcome == LAUNCH_JOB_FAULT || outcome == LAUNCH_NODE_FAULT)
        g_prefix_error(error, "the login shell of %s: ", user->name);
    else if (late)
        fault_set(error, FAULT__CODE__TIMED_OUT,
                  "the login scripts of %s ran for more than %u s (GetEnvTimeout)", user->name,
                  login->seconds);
    else
        fault_set(error, FAULT__CODE__SYSTEM,
                  "the login shell of %s, %s, ended without printing its environment", user->name,
                  user->shell);
    return NULL;
}

void login_free(struct login *login)
{
    if (!login)
        return;
    launch_free(login->launch);
    fd_close(&login->output);
    g_free(login->arguments[0]);
    g_strfreev(login->environment);
    g_free(login);
}
