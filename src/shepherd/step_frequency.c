#include "shepherd/step_frequency.h"

#include "base/fault.h"
#include "base/names.h"
#include "shepherd/task/output.h"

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

struct frequency_hold *step_frequency_set(const struct step_plan *plan, struct stream *stream,
                                          GError **error)
{
    const struct allocation *allocation = plan->allocation;
    const NodeSettings *settings = allocation->assignment->settings;
    const char *request = request_find(plan->user_variables);
    struct frequency frequency;
    if (!request || !*request || plan->step->kind == STEP__KIND__COPY ||
        !frequency_parse(request, &frequency, error) ||
        !frequency_is_allowed(&frequency, settings->allowed_governors, error))
        return NULL;

    g_autoptr(Bitmap) cpus = step_plan_cpus(plan);
    g_autoptr(GError) failure = NULL;
    struct frequency_hold *hold =
        cpus ? frequency_hold(SYSTEM_CPUS_DIR, cpus, &frequency, &failure) : NULL;
    if (!cpus || failure) {
        g_autofree char *notice =
            g_strdup_printf("%s: --cpu-freq is not in force: %s", allocation->facts.node,
                            failure ? failure->message : "the step has no CPUs of its own");
        output_notice_send(stream, notice);
    }
    return hold;
}
