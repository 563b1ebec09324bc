/* The values of the keys that name hooks, and the exit codes that requeue a job. */
#include "base/fault.h"
#include "config/private.h"
#include "model/tasks/set.h"

bool config_set_program(const struct config_key *key, void *target, const char *value,
                        GError **error)
{
    if (*value && *value != '/')
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is not an absolute path", value);
    return config_set_text(key, target, value, error);
}

bool config_set_programs(const struct config_key *key, void *target, const char *value,
                         GError **error)
{
    struct config_private *private = target;
    const char *earlier = *(char **)config_key_member(key, target);
    if (strchr(value, ','))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" has a comma; give the key once for each program", value);
    if (!config_set_program(key, target, value, error))
        return false;
    if (!earlier || !*earlier)
        return true;
    g_autofree char *list = g_strconcat(earlier, *value ? "," : "", value, NULL);
    return config_set_text(key, target, g_string_chunk_insert(private->strings, list), error);
}

bool config_set_exit_codes(const struct config_key *key, void *target, const char *value,
                           GError **error)
{
    g_autoptr(TaskSet) codes = *value ? task_set_parse(value, NULL, NULL) : NULL;
    if (*value && (!codes || task_set_max(codes) > UINT8_MAX))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a list of exit codes, such as 1-9,18", value);
    return config_set_text(key, target, *value ? value : NULL, error);
}

void config_hooks_resolve(struct config_private *private)
{
    HookSettings *hooks = &private->hooks;
    hooks->prolog_seconds = hooks->prolog_seconds ?: private->hook_seconds;
    hooks->epilog_seconds = hooks->epilog_seconds ?: private->hook_seconds;
    struct config *config = &private->config;
    if (!(config->health_check_states & HEALTH_ANY))
        config->health_check_states |= HEALTH_ANY;
    config->hooks = config->node_settings->hooks = hooks;
}
