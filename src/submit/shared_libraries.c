#include "submit/shared_libraries.h"

#include "base/fault.h"
#include "base/names.h"
#include "cli/tool.h"
#include "client/cluster_info.h"

static GStrv dirs_parse(const char *list, GError **error)
{
    g_auto(GStrv) dirs = g_strsplit(names_contain("none", list) ? "" : list, ",", -1);
    for (char **dir = dirs; *dir; dir++)
        if (!g_path_is_absolute(*dir)) {
            fault_set(error, FAULT__CODE__BAD_INPUT,
                      "cannot exclude \"%.80s\": it is not an absolute path", *dir);
            return NULL;
        }
    return g_steal_pointer(&dirs);
}

static bool is_beneath(const char *path, char **dirs)
{
    for (; *dirs; dirs++) {
        g_autofree char *prefix = g_build_filename(*dirs, "/", NULL);
        if (g_str_has_prefix(path, prefix))
            return true;
    }
    return false;
}

/* Its lines read "\tNAME => PATH (ADDRESS)". It fails for a file that is not dynamically linked. */
static char *ldd_run(const char *program, GError **error)
{
    g_autofree char *path =
        g_build_filename(g_path_is_absolute(program) ? "/" : ".", program, NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    g_autoptr(GError) failure = NULL;
    char *output = NULL;
    /* Unlike spawn_start(), this collects the output and discards the errors. */
    if (!g_spawn_sync(NULL, (char *[]){ "ldd", path, NULL }, environment,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
                      NULL, &failure))
        fault_set(error, FAULT__CODE__SYSTEM, "cannot list the libraries of %s: %s", program,
                  failure->message);
    return output;
}

GPtrArray *shared_libraries_find(const char *program, const char *excluded, GError **error)
{
    excluded =
        excluded ?: cluster_setting_fetch(tool_client(), "BcastExclude", tool_arena(), error);
    g_auto(GStrv) dirs = excluded ? dirs_parse(excluded, error) : NULL;
    g_autofree char *output = dirs ? ldd_run(program, error) : NULL;
    if (!output)
        return NULL;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *address = g_strrstr(line, " (0x");
        if (!arrow)
            continue;
        *arrow = '\0';
        const char *path = arrow + strlen(" => ");
        if (!address) {
            fault_set(error, FAULT__CODE__BAD_INPUT, "%s needs %s, which is not found", program,
                      g_strchug(line));
            return NULL;
        }
        *address = '\0';
        if (address > path && !is_beneath(path, dirs))
            g_ptr_array_add(paths, g_strdup(path));
    }
    return g_steal_pointer(&paths);
}
