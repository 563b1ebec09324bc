/* plugstack.conf, which is read only so that no SPANK plugin is passed over in silence. */
#include <glob.h>

#include "base/fault.h"
#include "base/text.h"
#include "config/private.h"

enum { DEEPEST_INCLUDE = 8 };

static bool file_read(const char *path, int depth, struct config_findings *findings,
                      GError **error);

static bool include_read(const struct config_pair *include, int depth,
                         struct config_findings *findings, GError **error)
{
    if (depth == DEEPEST_INCLUDE)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG, "%s includes itself", include->path);
    g_autofree char *dir = g_path_get_dirname(include->path);
    g_autofree char *pattern =
        g_build_filename(g_path_is_absolute(include->value) ? "/" : dir, include->value, NULL);
    __attribute__((cleanup(globfree))) glob_t found = { 0 };
    if (glob(pattern, 0, NULL, &found) != 0 && findings->lint)
        config_difference_add(findings, include, include->value,
                              "No such file is here. Any SPANK plugin in one is unsupported.");
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!file_read(found.gl_pathv[i], depth + 1, findings, error))
            return false;
    return true;
}

static bool line_read(const struct config_pair *line, int depth, struct config_findings *findings,
                      GError **error)
{
    if (g_ascii_strcasecmp(line->key, "include") == 0)
        return include_read(line, depth, findings, error);
    g_autofree char *name = g_strconcat("SPANK plugin ", line->value, NULL);
    if (g_ascii_strcasecmp(line->key, "optional") == 0)
        config_loss_add(findings, line, name, "It is not loaded.");
    else
        config_unsupported_add(findings, line, name, NULL);
    return true;
}

static bool file_read(const char *path, int depth, struct config_findings *findings, GError **error)
{
    g_autofree char *content = NULL;
    if (!g_file_get_contents(path, &content, NULL, error))
        return false;
    g_autoptr(GString) text = g_string_new(content);
    text_normalise(text);
    char *rest = text->str;
    for (unsigned number = 1; rest; number++) {
        char *line = strsep(&rest, "\n"), *words;
        const char *kind = strtok_r(strsep(&line, "#"), " \t", &words);
        const char *file = kind ? strtok_r(NULL, " \t", &words) : NULL;
        if (file &&
            !line_read(&(struct config_pair){ kind, file, path, number }, depth, findings, error))
            return false;
    }
    return true;
}

bool config_plugstack_read(const char *path, struct config_findings *findings, GError **error)
{
    return !g_file_test(path, G_FILE_TEST_IS_REGULAR) || file_read(path, 0, findings, error);
}
