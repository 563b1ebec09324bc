/* Compares a job before and after another user's action, for the audit log. */
#include "core/request/job_audit.h"

#include "base/units.h"
#include "core/audit.h"
#include "core/request/private.h"

/* What an action can change. Only an update reaches more than the state and the hold. */
struct job_facts {
    Job__State state;
    Terms__Hold hold;
    JobSpec *spec;
    char *nodes;
    char *throttle;
};

struct job_audit {
    const struct actor *actor;
    const JobAction *action;
    struct job *job;
    char *label;
    struct job_facts before;
};

static struct job_facts facts_take(const struct job *job, const JobAction *action)
{
    const Job *record = &job->record;
    struct job_facts facts = { record->state, job_terms(job)->hold };
    if (action->kind != JOB_ACTION__KIND__UPDATE)
        return facts;
    facts.spec = job_spec_copy(job);
    facts.nodes = g_strdup_printf("%u", record->node_count);
    facts.throttle = g_strdup_printf("%u", record->array ? record->array->throttle : 0);
    return facts;
}

static void facts_clear(struct job_facts *facts)
{
    message_free(facts->spec);
    g_free(facts->nodes);
    g_free(facts->throttle);
}

static void changes_append(GString *info, const struct job_facts *before,
                           const struct job_facts *after)
{
    transaction_info_append(info, "JobState", job_state_name(before->state),
                            job_state_name(after->state));
    if (!before->spec || !after->spec) {
        transaction_info_append(info, "Hold",
                                message_enum_name(&terms__hold__descriptor, before->hold),
                                message_enum_name(&terms__hold__descriptor, after->hold));
        return;
    }
    transaction_fields_append(info, before->spec->terms, after->spec->terms);
    transaction_fields_append(info, before->spec->shape, after->spec->shape);
    transaction_fields_append(info, before->spec->details, after->spec->details);
    transaction_info_append(info, "NumNodes", before->nodes, after->nodes);
    transaction_info_append(info, "ArrayTaskThrottle", before->throttle, after->throttle);
}

struct job_audit *job_audit_begin(const struct actor *actor, const JobAction *action,
                                  struct job *job)
{
    if (actor_owns(actor, &job->record))
        return NULL;
    struct job_audit *audit = g_new(struct job_audit, 1);
    *audit = (struct job_audit){ actor, action, job, job_label(job), facts_take(job, action) };
    return audit;
}

void job_audit_end(struct cluster *cluster, struct job_audit *audit, const uint32_t *step)
{
    if (!audit)
        return;
    const JobAction *action = audit->action;
    g_autoptr(GString) info = g_string_ascii_down(
        g_string_new(message_enum_name(&job_action__kind__descriptor, action->kind)));
    if (action->kind == JOB_ACTION__KIND__SIGNAL)
        count_format(g_string_append_c(info, ' '), action->signal);
    struct job_facts after = facts_take(audit->job, action);
    changes_append(info, &audit->before, &after);
    g_autoptr(GString) subject = g_string_new(audit->label);
    if (step)
        step_id_format(g_string_append_c(subject, '.'), *step);

    Transaction transaction = TRANSACTION_OF(MODIFY, JOBS, subject->str, info->str);
    transaction.user = audit->job->record.user;
    transaction.account = job_terms(audit->job)->account;
    audit_record(cluster, audit->actor, transaction);
    facts_clear(&after);
    facts_clear(&audit->before);
    g_free(audit->label);
    g_free(audit);
}
