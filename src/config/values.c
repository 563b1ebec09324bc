#include "config/values.h"

#include "base/fault.h"
#include "base/names.h"
#include "base/text.h"
#include "base/units.h"
#include "config/private.h"
#include "model/cpu_freq.h"
#include "model/license.h"
#include "model/mpi_kind.h"

/* As in Slurm, a cluster's name is in lower case. */
bool config_set_cluster_name(const struct config_key *key, void *target, const char *value,
                             GError **error)
{
    struct config_private *private = target;
    g_autofree char *name = g_ascii_strdown(value, -1);
    return config_name_check(value, error) &&
           config_set_text(key, target, g_string_chunk_insert(private->strings, name), error);
}

static void list_extend(struct config_private *private, char **list, const char *item)
{
    g_autofree char *longer = *list ? g_strconcat(*list, ",", item, NULL) : g_strdup(item);
    *list = g_string_chunk_insert(private->strings, longer);
}

/* "host" or "host(address)". */
static bool controller_add(struct config_private *private, const char *text, GError **error)
{
    struct config *config = &private->config;
    g_auto(GStrv) parts = g_strsplit_set(text, "()", 3);
    guint count = g_strv_length(parts);
    if (count != 1 && (count != 3 || !*parts[0] || !*parts[1] || *parts[2]))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is not HOST or HOST(ADDRESS)",
                         text);
    g_auto(GStrv) known = g_strsplit(config->controller_host ?: "", ",", -1);
    if (g_strv_contains((const char *const *)known, parts[0]))
        return true;
    if (count == 3 && !*known)
        config->controller_address = g_string_chunk_insert(private->strings, parts[1]);
    list_extend(private, &config->controller_host, parts[0]);
    list_extend(private, &config->controller_addresses, parts[count == 3]);
    return true;
}

bool config_set_controller_host(const struct config_key *key, void *target, const char *value,
                                GError **error)
{
    g_auto(GStrv) hosts = g_strsplit(value, ",", -1);
    for (char **host = hosts; *host; host++)
        if (!controller_add(target, *host, error))
            return false;
    return true;
}

/* ControlMachine and BackupController are the older way to write two SlurmctldHost lines. */
bool config_controllers_resolve(struct config_private *private, GError **error)
{
    struct config *config = &private->config;
    config->controller_address = config->controller_address ?: config->controller_host;
    const char *host = private->backup_host;
    if (!host || !*host || !config->controller_host)
        return true;
    config->controller_addresses = config->controller_addresses ?: config->controller_address;
    g_autofree char *backup = g_strdup_printf("%s(%s)", host, private->backup_address ?: host);
    return controller_add(private, backup, error);
}

bool config_set_governor(const struct config_key *key, void *target, const char *value,
                         GError **error)
{
    g_autofree char *name = g_ascii_strdown(value, -1);
    if (!names_contain(GOVERNORS, name))
        return fault_set(
            error, FAULT__CODE__UNSUPPORTED,
            "Name one of Conservative, OnDemand, Performance, PowerSave and SchedUtil.");
    struct config_private *private = target;
    return config_set_text(key, target, g_string_chunk_insert(private->strings, name), error);
}

bool config_set_store_url(const struct config_key *key, void *target, const char *value,
                          GError **error)
{
    if (!g_str_has_prefix(value, "postgresql://") && !g_str_has_prefix(value, "postgres://"))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "write it as postgresql://USER@HOST/DATABASE");
    const char *user = strstr(value, "//") + 2;
    size_t length = strcspn(user, "@/");
    if ((user[length] == '@' && memchr(user, ':', length)) || strstr(user, "password="))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "every user can see it, so put the password in a file, and name that "
                         "with ?passfile=FILE");
    return config_set_text(key, target, value, error);
}

bool config_set_first_port(const struct config_key *key, void *target, const char *value,
                           GError **error)
{
    g_autofree char *first = g_strndup(value, strcspn(value, "-"));
    uint64_t port;
    return count_parse(first, 1, UINT16_MAX, &port, error) &&
           config_set_count(key, target, first, error);
}

bool config_set_positive(const struct config_key *key, void *target, const char *value,
                         GError **error)
{
    if (*value && !value[strspn(value, "0")])
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "It must be at least 1.");
    return config_set_count(key, target, value, error);
}

bool config_set_percent(const struct config_key *key, void *target, const char *value,
                        GError **error)
{
    uint64_t percent;
    return count_parse(value, 0, 100, &percent, error) &&
           config_set_count(key, target, value, error);
}

bool config_set_mpi_default(const struct config_key *key, void *target, const char *value,
                            GError **error)
{
    /* The plugin of that name in older releases did nothing. */
    const struct mpi_kind *kind =
        mpi_kind_find(names_contain("openmpi,mpi/openmpi", value) ? "none" : value);
    if (!kind && *value)
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "The kinds are none, pmi2 and pmix.");
    return config_set_text(key, target, kind ? kind->name : NULL, error);
}

/* As in slurmdbd.conf: "12months", "30days" or "6hours". A bare number is months. */
bool config_set_age(const struct config_key *key, void *target, const char *value, GError **error)
{
    static const struct {
        const char *name;
        uint64_t hours;
    } units[] = { { "months", 31 * 24 }, { "days", 24 }, { "hours", 1 } };
    const char *unit = value;
    uint64_t count;
    bool has_count = digits_read(&unit, &count) && count <= UINT16_MAX;
    for (size_t i = 0; has_count && i < G_N_ELEMENTS(units); i++) {
        if (text_has_prefix(units[i].name, unit)) {
            *(uint64_t *)config_key_member(key, target) = count * units[i].hours * 3600;
            return true;
        }
    }
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%s\" is not an age such as 12months, 30days or 6hours", value);
}

/* A time limit's syntax, kept in seconds. It is at least `constant` minutes. */
bool config_set_span(const struct config_key *key, void *target, const char *value, GError **error)
{
    uint32_t minutes = 0;
    bool is_zero =
        *value == '0' && !value[strspn(value, "0:-")]; /* No limit, to minutes_parse(). */
    if (!is_zero && !minutes_parse(value, &minutes, error))
        return false;
    uint64_t seconds = 60 * MAX(minutes, key->constant);
    *(uint32_t *)config_key_member(key, target) = (uint32_t)MIN(seconds, UINT32_MAX);
    return true;
}

bool config_set_preempt_mode(const struct config_key *key, void *target, const char *value,
                             GError **error)
{
    return preempt_mode_parse(value, &((struct config_private *)target)->config.preempt.mode,
                              error);
}

bool config_set_exempt_time(const struct config_key *key, void *target, const char *value,
                            GError **error)
{
    uint32_t *seconds = &((struct config_private *)target)->config.preempt.exempt_seconds;
    *seconds = 0;
    return g_str_equal(value, "-1") || seconds_parse(value, seconds, error);
}

bool config_set_licenses(const struct config_key *key, void *target, const char *value,
                         GError **error)
{
    return licenses_check(value, error) && config_set_text(key, target, value, error);
}

/* "30", or "task=30,energy=0". Only tasks are ever sampled. */
bool config_set_sample_seconds(const struct config_key *key, void *target, const char *value,
                               GError **error)
{
    config_set_count(key, target, key->default_value, NULL); /* For a list that leaves tasks out. */
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    for (char **item = items; *item; item++) {
        char *sign = strchr(*item, '=');
        if (sign)
            *sign = '\0';
        if (sign && !names_contain("task,energy,network,filesystem", *item))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%.80s\" is not task, energy, network or filesystem", *item);
        if ((!sign || names_contain("task", *item)) &&
            !config_set_count(key, target, sign ? sign + 1 : *item, error))
            return false;
    }
    return true;
}
