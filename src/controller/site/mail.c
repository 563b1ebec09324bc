#include "controller/site/mail.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/text.h"
#include "base/units.h"
#include "controller/site/hooks.h"
#include "controller/state/rounds.h"
#include "controller/support/log_ratelimit.h"
#include "controller/support/nss.h"
#include "controller/support/workers.h"
#include "model/hook_environment.h"
#include "model/job.h"
#include "model/mail_address.h"
#include "process/spawn.h"

enum {
    MAX_WAITING = 10000,
    PROGRAM_SECONDS = 60,
};

struct mail {
    struct controller *controller;
    Notification *news;
    char *cluster;
    char *program;
    char *domain;
};

static void mail_free(struct mail *mail)
{
    notification_finish(mail->controller, mail->news);
    g_free(mail->cluster);
    g_free(mail->program);
    g_free(mail->domain);
    g_free(mail);
}

/* Mail filters match these words. */
static const char *mail_type_name(Details__Mail occasion)
{
    switch (occasion) {
    case DETAILS__MAIL__BEGIN:
        return "Began";
    case DETAILS__MAIL__FAIL:
        return "Failed";
    case DETAILS__MAIL__REQUEUE:
        return "Requeued";
    case DETAILS__MAIL__INVALID_DEPEND:
        return "Invalid dependency";
    case DETAILS__MAIL__TIME_LIMIT:
        return "Reached time limit";
    case DETAILS__MAIL__TIME_LIMIT_90:
        return "Reached 90% of time limit";
    case DETAILS__MAIL__TIME_LIMIT_80:
        return "Reached 80% of time limit";
    case DETAILS__MAIL__TIME_LIMIT_50:
        return "Reached 50% of time limit";
    default:
        return "Ended";
    }
}

static bool mail_is_for_end(const struct mail *mail)
{
    return mail->news->occasion & (DETAILS__MAIL__END | DETAILS__MAIL__FAIL);
}

/* How long the job waited, if it has just begun, and otherwise how long it has run. */
static GString *time_append(GString *out, const struct mail *mail)
{
    const Job *job = mail->news->job;
    duration_format(out,
                    mail->news->occasion == DETAILS__MAIL__BEGIN && job->run
                        ? (uint64_t)MAX(job->run->start_time - job->submit_time, 0)
                        : job_run_seconds(job, mail->news->time),
                    DURATION_FULL);
    return out;
}

static void summary_append(GString *subject, const struct mail *mail)
{
    uint32_t worst = mail->news->job->wait_status;
    if (WIFSIGNALED(worst))
        g_string_append_printf(subject, ", Mixed, MaxSignal [%d]", WTERMSIG(worst));
    else
        g_string_append_printf(subject, ", %s, ExitCode [%d-%d]",
                               mail->news->is_mixed ? "Mixed"
                                                    : job_state_name(mail->news->job->state),
                               mail->news->least_exit, WEXITSTATUS(worst));
}

/* Programs such as slurm-mail parse it. */
static char *subject_make(const struct mail *mail)
{
    const Job *job = mail->news->job;
    Details__Mail occasion = mail->news->occasion;
    GString *subject = g_string_new("Slurm ");
    if (!job->array)
        g_string_append_printf(subject, "Job_id=%" PRIu64, job->id);
    else if (mail->news->is_summary || *job->array->tasks)
        g_string_append_printf(subject, "Array Summary Job_id=%" PRIu64 "_* (%" PRIu64 ")",
                               job->array->job_id, job->array->job_id);
    else
        g_string_append_printf(subject, "Array Task Job_id=%" PRIu64 "_%u (%" PRIu64 ")",
                               job->array->job_id, job->array->task, job->id);
    text_append_safe(g_string_append(subject, " Name="), job->terms->name);
    g_string_append_printf(subject, " %s", mail_type_name(occasion));
    if (!mail->news->is_summary && occasion != DETAILS__MAIL__INVALID_DEPEND)
        time_append(g_string_append(subject, occasion == DETAILS__MAIL__BEGIN ? ", Queued time "
                                                                              : ", Run time "),
                    mail);
    if (mail_is_for_end(mail) && mail->news->is_summary)
        summary_append(subject, mail);
    else if (mail_is_for_end(mail))
        g_string_append_printf(subject, ", %s, ExitCode %d", job_state_name(job->state),
                               WEXITSTATUS(job->wait_status));
    return g_string_free(subject, false);
}

static void end_add(GString *packed, const struct mail *mail)
{
    const Job *job = mail->news->job;
    uint32_t status = job->wait_status;
    hook_outcome_add(packed, status, job->run ? job->run->derived_wait_status : 0);
    if (WIFSIGNALED(status))
        g_string_append_printf(packed, "SLURM_JOB_TERM_SIGNAL_MAX=%d%c", WTERMSIG(status), '\0');
    else
        g_string_append_printf(packed, "SLURM_JOB_EXIT_CODE_MAX=%d%c", WEXITSTATUS(status), '\0');
    if (mail->news->is_summary && !WIFSIGNALED(status))
        g_string_append_printf(packed, "SLURM_JOB_EXIT_CODE_MIN=%d%c", mail->news->least_exit,
                               '\0');
}

/* Control characters are escaped, since a site's script may put any of these in a header. */
static char **environment_make(const struct mail *mail)
{
    Job job = *mail->news->job;
    Details__Mail occasion = mail->news->occasion;
    if (mail->news->is_summary)
        job.id = job.array->job_id;
    g_autoptr(GString) packed = hooks_environment_make(
        &(struct job_facts){ &job, mail->news->shape, mail->news->details, mail->cluster }, NULL);
    environment_add(packed, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    environment_add(packed, "SLURM_JOB_STATE", job_state_name(job.state));
    environment_add(packed, "SLURM_JOB_MAIL_TYPE", mail_type_name(occasion));
    g_autoptr(GString) time = time_append(g_string_new(NULL), mail);
    environment_add(
        packed, occasion == DETAILS__MAIL__BEGIN ? "SLURM_JOB_QUEUED_TIME" : "SLURM_JOB_RUN_TIME",
        time->str);
    if (mail_is_for_end(mail))
        end_add(packed, mail);

    GPtrArray *variables = g_ptr_array_new();
    for (const char *each = packed->str; each < packed->str + packed->len;
         each += strlen(each) + 1) {
        GString *safe = g_string_new(NULL);
        text_append_safe(safe, each);
        g_ptr_array_add(variables, g_string_free(safe, false));
    }
    g_ptr_array_add(variables, NULL);
    return (char **)g_ptr_array_free(variables, false);
}

static char *owner_name(uid_t uid, GError **error)
{
    char *name = user_name_find(uid);
    if (!name)
        fault_set(error, FAULT__CODE__INVALID_USER, "uid %u has no name on this host", uid);
    return name;
}

static char *recipient_make(const struct mail *mail, GError **error)
{
    const char *named = mail->news->details->mail_user;
    g_autofree char *asked = *named ? g_strdup(named) : owner_name(mail->news->job->uid, error);
    if (!asked || !mail_addresses_check(asked, error))
        return NULL;
    g_autoptr(GString) recipient = g_string_new(NULL);
    g_auto(GStrv) addresses = g_strsplit(asked, ",", -1);
    for (char **address = addresses; *address; address++) {
        g_string_append_printf(recipient, "%s%s", recipient->len ? "," : "", g_strstrip(*address));
        if (*mail->domain && !strchr(*address, '@'))
            g_string_append_printf(recipient, "@%s", mail->domain);
    }
    return g_strdup(recipient->str);
}

static bool program_start(const struct mail *mail, char *recipient, pid_t *pid, GError **error)
{
    g_autofree char *subject = subject_make(mail);
    g_auto(GStrv) environment = environment_make(mail);
    char *argv[] = { mail->program, "-s", subject, recipient, NULL };
    *pid = spawn_start(&(struct spawn){ argv, environment, SPAWN_DEV_NULL, .detached = true });
    return *pid > 0 || fault_set_errno(error, "cannot run MailProg %s", mail->program);
}

static bool program_await(const char *program, pid_t pid, GError **error)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)PROGRAM_SECONDS * G_USEC_PER_SEC;
    int status = 0;
    if (!spawn_await(pid, deadline, &status)) {
        kill(-pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
        return fault_set(error, FAULT__CODE__TIMED_OUT, "MailProg %s was killed after %d s",
                         program, PROGRAM_SECONDS);
    }
    return status == 0 || fault_set(error, FAULT__CODE__SYSTEM, "MailProg %s exited with %d",
                                    program, wait_status_to_exit((uint32_t)status));
}

static bool mail_send(void *data, struct store *unused, GError **error)
{
    const struct mail *mail = data;
    g_autofree char *recipient = recipient_make(mail, error);
    pid_t pid;
    return recipient && program_start(mail, recipient, &pid, error) &&
           program_await(mail->program, pid, error);
}

static void mail_done(void *data, const GError *error)
{
    struct mail *mail = data;
    if (error)
        log_ratelimited("no mail was sent for job %" PRIu64 ": %s", mail->news->job->id,
                        error->message);
    mail_free(mail);
}

void mail_deliver(struct controller *controller, Notification *notification)
{
    const struct config *config = rounds_config(controller);
    struct mail *mail = g_new(struct mail, 1);
    *mail = (struct mail){
        .controller = controller,
        .news = notification,
        .cluster = g_strdup(config->cluster_name),
        .program = g_strdup(config->mail_program),
        .domain = g_strdup(config->mail_domain ?: ""),
    };
    if (workers_load(controller->mailers) < MAX_WAITING) {
        workers_run(controller->mailers, mail_send, mail_done, mail);
        return;
    }
    g_autoptr(GError) error = NULL;
    fault_set(&error, FAULT__CODE__QUEUE_FULL, "%d mails wait for MailProg", MAX_WAITING);
    mail_done(mail, error);
}

void mail_post(struct controller *controller, const struct job_record *record,
               struct mail_news news)
{
    Notification *notification = notification_new(record);
    notification->shape = message_unpack_bytes(&shape__descriptor, record->shape, NULL);
    notification->occasion = news.occasion;
    notification->is_summary = news.is_summary;
    notification->least_exit = news.least_exit;
    notification->is_mixed = news.is_mixed;
    notification_post(controller, notification);
}
