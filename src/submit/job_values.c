#include "submit/job_values.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/tool.h"
#include "client/client.h"
#include "model/cpu_freq.h"
#include "model/task_layout.h"
#include "submit/job_request.h"

enum { DEFAULT_NICE = 100, MAX_NICE = INT32_MAX - 2 };
enum { DEFAULT_WARNING_SECONDS = 60, MAX_WARNING_SECONDS = UINT16_MAX };

/* A list of these ends with one that has no name. */
struct keyword {
    const char *name;
    uint32_t value;
};

static const struct keyword answers[] = {
    { "yes", true },  { "no", false },    { "on", true }, { "off", false },
    { "y", true },    { "n", false },     { "1", true },  { "0", false },
    { "true", true }, { "false", false }, { 0 },
};

static const struct keyword mail_types[] = {
    { "NONE", 0 },
    { "ALL", DETAILS__MAIL__BEGIN | DETAILS__MAIL__END | DETAILS__MAIL__FAIL |
                 DETAILS__MAIL__REQUEUE | DETAILS__MAIL__INVALID_DEPEND |
                 DETAILS__MAIL__STAGE_OUT },
    { "BEGIN", DETAILS__MAIL__BEGIN },
    { "END", DETAILS__MAIL__END },
    { "FAIL", DETAILS__MAIL__FAIL },
    { "REQUEUE", DETAILS__MAIL__REQUEUE },
    { "INVALID_DEPEND", DETAILS__MAIL__INVALID_DEPEND },
    { "STAGE_OUT", DETAILS__MAIL__STAGE_OUT },
    { "TIME_LIMIT", DETAILS__MAIL__TIME_LIMIT },
    { "TIME_LIMIT_90", DETAILS__MAIL__TIME_LIMIT_90 },
    { "TIME_LIMIT_80", DETAILS__MAIL__TIME_LIMIT_80 },
    { "TIME_LIMIT_50", DETAILS__MAIL__TIME_LIMIT_50 },
    { "ARRAY_TASKS", DETAILS__MAIL__ARRAY_TASKS },
    { 0 },
};

#define ALL_LIMITS                                                                                 \
    (1U << RLIMIT_AS | 1U << RLIMIT_CORE | 1U << RLIMIT_CPU | 1U << RLIMIT_DATA |                  \
     1U << RLIMIT_FSIZE | 1U << RLIMIT_MEMLOCK | 1U << RLIMIT_NOFILE | 1U << RLIMIT_NPROC |        \
     1U << RLIMIT_RSS | 1U << RLIMIT_STACK)

static const struct keyword limits[] = {
    { "ALL", ALL_LIMITS },
    { "NONE", 0 },
    { "AS", 1U << RLIMIT_AS },
    { "CORE", 1U << RLIMIT_CORE },
    { "CPU", 1U << RLIMIT_CPU },
    { "DATA", 1U << RLIMIT_DATA },
    { "FSIZE", 1U << RLIMIT_FSIZE },
    { "MEMLOCK", 1U << RLIMIT_MEMLOCK },
    { "NOFILE", 1U << RLIMIT_NOFILE },
    { "NPROC", 1U << RLIMIT_NPROC },
    { "RSS", 1U << RLIMIT_RSS },
    { "STACK", 1U << RLIMIT_STACK },
    { 0 },
};

uint32_t job_limits_all(void)
{
    return ALL_LIMITS;
}

static bool value_refuse(const char *value, const char *expected, GError **error)
{
    return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is not %s", value, expected);
}

static const struct keyword *keyword_parse(const struct keyword *keywords, const char *text,
                                           GError **error)
{
    for (const struct keyword *keyword = keywords; keyword->name; keyword++)
        if (g_ascii_strcasecmp(keyword->name, text) == 0)
            return keyword;
    g_autoptr(GString) expected = g_string_new("one of");
    for (const struct keyword *keyword = keywords; keyword->name; keyword++)
        g_string_append_printf(expected, "%s %s", keyword == keywords ? "" : ",", keyword->name);
    value_refuse(text, expected->str, error);
    return NULL;
}

static bool keywords_add(const struct keyword *keywords, const char *text, uint32_t *mask,
                         GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        const struct keyword *keyword = keyword_parse(keywords, *word, error);
        if (!keyword)
            return false;
        *mask |= keyword->value;
    }
    return true;
}

bool job_set_minutes(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    uint32_t *minutes = option_member(target, option);
    if (!minutes_parse(value, minutes, error))
        return false;
    *minutes = *minutes ?: (uint32_t)option->constant;
    return true;
}

bool job_set_date(void *target, const struct option_def *option, const char *value, GError **error)
{
    return date_parse(value, time(NULL), false, option_member(target, option), error);
}

bool job_set_integer(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    uint64_t amount;
    if (!count_parse(value + (*value == '-'), 0, INT32_MAX, &amount, error))
        return false;
    *(int32_t *)option_member(target, option) = *value == '-' ? -(int32_t)amount : (int32_t)amount;
    return true;
}

bool job_set_size(void *target, const struct option_def *option, const char *value, GError **error)
{
    return memory_parse(value, option_member(target, option), error);
}

bool job_set_switch(void *target, const struct option_def *option, const char *value,
                    GError **error)
{
    const struct keyword *answer = keyword_parse(answers, value ?: "yes", error);
    if (answer)
        *(bool *)option_member(target, option) = answer->value;
    return answer;
}

bool job_set_choice(void *target, const struct option_def *option, const char *value,
                    GError **error)
{
    const struct keyword *answer = keyword_parse(answers, value ?: "yes", error);
    Terms__Choice *choice = option_member(target, option);
    if (answer)
        *choice = answer->value ? TERMS__CHOICE__YES : TERMS__CHOICE__NO;
    return answer;
}

bool job_set_requeue(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    if (value && g_ascii_strncasecmp(value, "expedite", strlen("expedite")) == 0)
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "%s is not supported", value);
    return job_set_choice(target, option, value, error);
}

bool job_set_stream(void *target, const struct option_def *option, const char *value,
                    GError **error)
{
    bool is_none = g_ascii_strcasecmp(value, "none") == 0;
    return option_set_text(target, option, is_none ? "/dev/null" : value, error);
}

bool job_set_host_file(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    struct job_request *request = target;
    g_autofree char *hosts = host_file_read(value, error);
    return hosts && option_set_text(target, option, arena_strdup(request->arena, hosts), error);
}

bool job_set_hosts(void *target, const struct option_def *option, const char *value, GError **error)
{
    return (strchr(value, '/') ? job_set_host_file : option_set_text)(target, option, value, error);
}

bool job_set_cluster(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    struct job_request *request = target;
    request->cluster = value;
    client_cluster_set(tool_client(), value);
    return true;
}

bool job_set_distribution(void *target, const struct option_def *option, const char *value,
                          GError **error)
{
    struct job_request *request = target;
    g_autofree char *plane = g_strconcat("plane=", getenv("SLURM_DIST_PLANESIZE"), NULL);
    if (strcmp(value, "plane") == 0)
        value = arena_strdup(request->arena, plane);
    bool is_arbitrary = spread_parse(value).kind == SPREAD_ARBITRARY;
    if (is_arbitrary && request->tool != TOOL_SRUN)
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "arbitrary is not supported for a job: give it to srun");
    static const struct keyword methods[] = { { "block" }, { "cyclic" }, { "fcyclic" }, { "*" },
                                              { "Pack" },  { "NoPack" }, { 0 } };
    g_auto(GStrv) words = g_strsplit_set(value, ":,", -1);
    for (char **word = words + is_arbitrary; *word; word++) {
        uint64_t size;
        if (word == words && g_str_has_prefix(*word, "plane=")
                ? !count_parse(*word + strlen("plane="), 1, INT32_MAX, &size, error)
                : !keyword_parse(methods, *word, error))
            return false;
    }
    request->details.distribution = (char *)value;
    return true;
}

bool job_set_exclusive(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    static const struct keyword kinds[] = {
        { "exclusive", SHAPE__SHARING__EXCLUSIVE },
        { "user", SHAPE__SHARING__EXCLUSIVE_USER },
        { "oversubscribe", SHAPE__SHARING__OVERSUBSCRIBE },
        { 0 },
    };
    struct job_request *request = target;
    if (value && (!g_ascii_strcasecmp(value, "mcs") || !g_ascii_strcasecmp(value, "topo")))
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "%s is not supported", value);
    /* SBATCH_EXCLUSIVE=1 is how people turn it on. */
    bool is_plain = !value || strcmp(value, "1") == 0;
    const struct keyword *kind = is_plain ? kinds : keyword_parse(kinds, value, error);
    if (kind)
        request->shape.sharing = kind->value;
    return kind;
}

bool job_set_frequency(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    ((struct job_request *)target)->cpu_frequency = value;
    return frequency_parse(value, &(struct frequency){ 0 }, error);
}

bool job_set_hint(void *target, const struct option_def *option, const char *value, GError **error)
{
    enum { ONE_THREAD = 1, ONE_CORE = 2 };
    static const struct keyword hints[] = {
        { "compute_bound", ONE_THREAD },
        { "memory_bound", ONE_THREAD | ONE_CORE },
        { "multithread", 0 },
        { "nomultithread", ONE_THREAD },
        { 0 },
    };
    struct job_request *request = target;
    uint32_t mask = 0;
    if (!keywords_add(hints, value, &mask, error))
        return false;
    request->hint = value;
    request->shape.threads_per_core = mask & ONE_THREAD ? 1 : 0;
    if (mask & ONE_CORE)
        request->shape.cores_per_socket = 1;
    return true;
}

/* Reads a count, which k or m may multiply, and moves past it. */
static bool amount_read(const char **text, uint32_t *amount)
{
    uint64_t number;
    if (!digits_read(text, &number) || number > INT32_MAX)
        return false;
    char unit = g_ascii_tolower(**text);
    if (unit == 'k' || unit == 'm') {
        number <<= unit == 'k' ? 10 : 20;
        ++*text;
    }
    *amount = (uint32_t)number;
    return number > 0 && number <= INT32_MAX;
}

/* "2" or "2-4". */
static bool range_read(const char **text, uint32_t *min, uint32_t *max)
{
    if (!amount_read(text, min))
        return false;
    *max = *min;
    if (**text != '-')
        return true;
    ++*text;
    return amount_read(text, max) && *min <= *max;
}

bool job_set_nodes(void *target, const struct option_def *option, const char *value, GError **error)
{
    Shape *shape = &((struct job_request *)target)->shape;
    const char *rest = value;
    bool is_range = range_read(&rest, &shape->min_nodes, &shape->max_nodes);
    if (is_range && (*rest == ',' || *rest == ':'))
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "a choice of sizes such as %s is not supported: give MIN-MAX", value);
    return (is_range && !*rest) || value_refuse(value, "a number of nodes, or MIN-MAX", error);
}

bool job_set_layout(void *target, const struct option_def *option, const char *value,
                    GError **error)
{
    Shape *shape = &((struct job_request *)target)->shape;
    uint32_t *levels[] = { &shape->sockets_per_node, &shape->cores_per_socket,
                           &shape->threads_per_core };
    const char *rest = value;
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        uint32_t max;
        *levels[i] = 0;
        if (*rest == '*')
            rest++;
        else if (!range_read(&rest, levels[i], &max))
            break;
        if (!*rest)
            return true;
        if (*rest++ != ':')
            break;
    }
    return value_refuse(value, "SOCKETS[:CORES[:THREADS]]", error);
}

bool job_set_mail_types(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    struct job_request *request = target;
    if (g_ascii_strcasecmp(value, "NONE") == 0)
        request->details.mail_types = 0;
    return keywords_add(mail_types, value, &request->details.mail_types, error);
}

bool job_set_memory(void *target, const struct option_def *option, const char *value,
                    GError **error)
{
    struct job_request *request = target;
    if (request->memory_source != request->source)
        request->memory_scopes = 0;
    request->memory_source = request->source;
    request->memory_scopes |= 1U << option->constant;
    request->shape.memory_scope = option->constant;
    return memory_parse(value, &request->shape.memory_mib, error);
}

bool job_set_nice(void *target, const struct option_def *option, const char *value, GError **error)
{
    struct job_request *request = target;
    gint64 nice = DEFAULT_NICE;
    if (value && !g_ascii_string_to_signed(value, 10, -MAX_NICE, MAX_NICE, &nice, NULL))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a whole number from %d to %d", value, -MAX_NICE, MAX_NICE);
    request->terms.nice = (int32_t)nice;
    return true;
}

bool job_set_open_mode(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    struct job_request *request = target;
    g_autofree char *mode = g_ascii_strdown(value, -1);
    bool appends = g_str_has_prefix("append", mode);
    if (appends == g_str_has_prefix("truncate", mode))
        return value_refuse(value, "append or truncate", error);
    request->details.open_mode =
        appends ? DETAILS__OPEN_MODE__APPEND : DETAILS__OPEN_MODE__TRUNCATE;
    return true;
}

bool job_set_priority(void *target, const struct option_def *option, const char *value,
                      GError **error)
{
    struct job_request *request = target;
    uint64_t priority = UINT32_MAX - 1;
    if (g_ascii_strcasecmp(value, "TOP") != 0 && !count_parse(value, 0, priority, &priority, error))
        return false;
    request->terms.fixed_priority = (uint32_t)priority;
    if (priority == 0)
        request->terms.hold = TERMS__HOLD__BY_USER;
    return true;
}

bool job_set_propagate(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    struct job_request *request = target;
    request->propagate = true;
    request->propagated = 0;
    return keywords_add(limits, value ?: "ALL", &request->propagated, error);
}

bool job_set_switches(void *target, const struct option_def *option, const char *value,
                      GError **error)
{
    Shape *shape = &((struct job_request *)target)->shape;
    const char *at = strchrnul(value, '@');
    g_autofree char *number = g_strndup(value, (size_t)(at - value));
    uint64_t count;
    uint32_t minutes = 0;
    if (!count_parse(number, 0, UINT32_MAX, &count, error) ||
        (*at && !minutes_parse(at + 1, &minutes, error)))
        return false;
    shape->switches = *at && !minutes ? 0 : (uint32_t)count;
    shape->switch_wait_seconds = (uint32_t)MIN(60 * (uint64_t)minutes, UINT32_MAX);
    return true;
}

bool job_set_warning(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    struct job_request *request = target;
    Warning *warning = request->details.warning = &request->warning;
    /* R matters only with a reservation's MaxStartDelay, which none has. */
    size_t flags = strspn(value, "BRbr");
    bool has_flags = value[flags] == ':';
    warning->batch_only = has_flags && strcspn(value, "Bb") < flags;

    const char *name = has_flags ? value + flags + 1 : value;
    const char *at = strchrnul(name, '@');
    g_autofree char *signal = g_strndup(name, (size_t)(at - name));
    uint64_t seconds = DEFAULT_WARNING_SECONDS;
    if (*at && !count_parse(at + 1, 0, MAX_WARNING_SECONDS, &seconds, error))
        return false;
    warning->seconds_before = (uint32_t)seconds;
    return signal_parse(signal, &warning->signal, error);
}

bool job_set_immediate(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    return option_set_count(target, option, value ?: "1", error);
}

bool job_set_kill_signal(void *target, const struct option_def *option, const char *value,
                         GError **error)
{
    return signal_parse(value ?: "TERM", option_member(target, option), error);
}

bool job_set_kill_on_bad_exit(void *target, const struct option_def *option, const char *value,
                              GError **error)
{
    uint64_t number;
    bool is_positive = value && count_parse(value, 1, UINT64_MAX, &number, NULL);
    return job_set_choice(target, option, is_positive ? NULL : value, error);
}

bool job_set_relative(void *target, const struct option_def *option, const char *value,
                      GError **error)
{
    ((struct job_request *)target)->step.has_relative = true;
    return option_set_count(target, option, value, error);
}

bool job_set_wait(void *target, const struct option_def *option, const char *value, GError **error)
{
    ((struct job_request *)target)->step.has_wait = true;
    return option_set_count(target, option, value, error);
}
