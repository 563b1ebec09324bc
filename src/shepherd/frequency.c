#include "shepherd/frequency.h"

#include "base/fault.h"
#include "base/names.h"
#include "node/cpufreq.h"

struct step_frequency {
    const struct step_host *host;
    const char *request;
    struct frequency_hold *hold;
};

static const char *request_find(ProtobufCBinaryData variables)
{
    static const char prefix[] = FREQUENCY_VARIABLE "=";
    const char *request = NULL, *next = (const char *)variables.data;
    for (size_t left = variables.len, size; left > 0 && (size = strnlen(next, left) + 1) <= left;
         next += size, left -= size)
        if (strncmp(next, prefix, strlen(prefix)) == 0)
            request = next + strlen(prefix);
    return request;
}

/* A request with frequencies but no governor counts as UserSpace in CpuFreqGovernors. */
static bool frequency_is_allowed(const struct frequency *frequency, const char *allowed,
                                 GError **error)
{
    const char *governor = *frequency->governor ? frequency->governor : "userspace";
    return names_contain(allowed, governor) ||
           fault_set(error, FAULT__CODE__BAD_INPUT,
                     "--cpu-freq needs %s, and CpuFreqGovernors allows only %s", governor, allowed);
}

static void *frequency_open(const struct step_host *host, GError **error)
{
    const char *request = request_find(host->plan->user_variables);
    if (!request || !*request || host->plan->step->kind == STEP__KIND__COPY)
        return NULL;
    struct step_frequency *step = arena_alloc(host->plan->arena, sizeof(*step));
    *step = (struct step_frequency){ host, request };
    return step;
}

static bool frequency_set(void *state, GError **error)
{
    struct step_frequency *step = state;
    const struct step_plan *plan = step->host->plan;
    const NodeSettings *settings = plan->allocation->assignment->settings;
    struct frequency frequency;
    if (!frequency_parse(step->request, &frequency, error) ||
        !frequency_is_allowed(&frequency, settings->allowed_governors, error))
        return false;

    g_autoptr(Bitmap) cpus = step_plan_cpus(plan);
    g_autoptr(GError) failure = NULL;
    step->hold = cpus ? frequency_hold(SYSTEM_CPUS_DIR, cpus, &frequency, &failure) : NULL;
    if (!cpus || failure) {
        g_autofree char *text =
            g_strdup_printf("--cpu-freq is not in force: %s",
                            failure ? failure->message : "the step has no CPUs of its own");
        step_host_notice_send(step->host, text);
    }
    return true;
}

static void frequency_restore(void *state, Usage *usage)
{
    struct step_frequency *step = state;
    frequency_release(g_steal_pointer(&step->hold));
}

const struct step_hooks frequency_step_hooks = {
    .open = frequency_open,
    .tasks_begin = frequency_set,
    .tasks_end = frequency_restore,
};
