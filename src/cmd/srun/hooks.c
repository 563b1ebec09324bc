/* SrunProlog, SrunEpilog, --prolog and --epilog. They run on srun's host, as srun's user. */
#include <unistd.h>

#include "cli/tool.h"
#include "cmd/srun/srun.h"
#include "model/job_environment.h"
#include "process/hook.h"

static GString *environment_make(const SessionUpdate *known, const char *context)
{
    GString *packed = g_string_new(NULL);
    hook_environment_pack(packed, environ);
    environment_add(packed, "SLURM_SCRIPT_CONTEXT", context);
    if (known && known->job && known->job->run && known->shape && known->details) {
        const struct job_facts facts = { known->job, known->shape, known->details, known->cluster,
                                         user_name(known->job->uid) };
        job_environment_add(packed, &facts);
    }
    if (known && known->step) {
        g_string_append_printf(packed, "SLURM_STEP_ID=%u%c", known->step->id, '\0');
        g_string_append_printf(packed, "SLURM_STEPID=%u%c", known->step->id, '\0');
        environment_add(packed, "SLURM_STEP_NODELIST", known->step->nodes);
    }
    return packed;
}

static bool order_run(const struct srun *srun, HookOrder order)
{
    if (!hook_is_given(order.program))
        return true;
    order.output = HOOK_ORDER__OUTPUT__SHOWN;
    order.arguments = srun->command;
    order.n_arguments = g_strv_length(srun->command);
    AUTO_MESSAGE HookReport *report = hook_run(&order);
    if (*report->failure)
        tool_error("%s failed: %s", order.name, report->failure);
    return !*report->failure;
}

bool srun_prolog_run(const struct srun *srun, const SessionUpdate *known)
{
    const HookSettings *site = known ? known->hooks : NULL;
    const char *own = srun->request->step.prolog;
    if (!own && !site)
        return true;
    g_autoptr(GString) environment = environment_make(known, "prolog_srun");
    return order_run(srun, hook_order(own ? "--prolog" : "SrunProlog", own ?: site->srun_prolog,
                                      environment, site ? site->prolog_seconds : 0));
}

void srun_epilog_run(const struct srun *srun)
{
    const HookSettings *site = srun->created->hooks;
    const char *own = srun->request->step.epilog;
    if (!own && !site)
        return;
    g_autoptr(GString) environment = environment_make(srun->created, "epilog_srun");
    order_run(srun, hook_order(own ? "--epilog" : "SrunEpilog", own ?: site->srun_epilog,
                               environment, site ? site->epilog_seconds : 0));
}
