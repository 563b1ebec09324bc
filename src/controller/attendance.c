/* The calls of srun and salloc that last: waiting for a step, and attending a job or a step. */
#include "controller/requests.h"
#include "model/fault.h"

struct stay {
    struct visit *visit; /* NULL once it has ended. */
    char *wait;          /* Why its step could not start at once. */
    uint64_t submitted;  /* The job, if this call made it. */
    call_step *answer;
    bool is_replying; /* One reply is on its way at a time, and news waits for it. */
    bool has_news;
};

static void stay_free(void *data)
{
    struct stay *stay = data;
    g_free(stay->wait);
    g_free(stay);
}

static void visit_end(struct call *call)
{
    struct stay *stay = call->state;
    cluster_visit_end(rounds_core(call->controller), g_steal_pointer(&stay->visit), call->hung_up);
}

static struct stay *stay_begin(struct call *call, call_step *answer)
{
    if (call->state)
        call->state_free(call->state);
    struct stay *stay = call->state = g_new0(struct stay, 1);
    call->state_free = stay_free;
    call->may_repeat = true;
    stay->answer = answer;
    return stay;
}

/* Its nodes then keep its ending until that is stored, so no crash can take the news back. */
static bool step_ran_its_course(const Step *step)
{
    return step && step->state == JOB__STATE__COMPLETED;
}

static void attendance_send(struct call *call, call_step *next)
{
    struct stay *stay = call->state;
    struct visit_report report;
    g_autoptr(GError) error = NULL;
    if (!cluster_visit_read(rounds_core(call->controller), stay->visit, &report, &error)) {
        call_fail(call, error);
        return;
    }
    AUTO_MESSAGE Details *details =
        cluster_visit_details(rounds_core(call->controller), stay->visit);
    Attendance attendance = ATTENDANCE__INIT;
    attendance.job = &report.copy.job;
    attendance.shape = (Shape *)report.shape;
    attendance.details = details;
    attendance.step = (Step *)report.step;
    const Run *run = attendance.job->run;
    int64_t now = cluster_date(rounds_core(call->controller));
    attendance.seconds_since_start = run ? (uint32_t)MAX(now - run->start_time, 0) : 0;
    const struct config *config = rounds_config(call->controller);
    attendance.cluster = config->cluster_name;
    attendance.kill_on_bad_exit = config->kill_on_bad_exit;
    attendance.wait_seconds = config->wait_seconds;
    attendance.node_timeout_seconds = config->node_timeout_seconds ?: UINT32_MAX;
    attendance.append_output = config->node_settings->append_output;
    if (*config->hooks->srun_prolog || *config->hooks->srun_epilog)
        attendance.hooks = (HookSettings *)config->hooks;
    /* What is over may have ended in a round that a full disk will undo. */
    if (report.is_over)
        call->reply_need = step_ran_its_course(report.step) ? NEEDS_NOTHING : NEEDS_COMMIT;
    call_reply_more(call, REPLY_OF(ATTENDANCE, .attendance = &attendance),
                    report.is_over ? NULL : next);
}

static void news_await(struct call *call)
{
    struct stay *stay = call->state;
    stay->is_replying = false;
    if (stay->has_news)
        stay->answer(call);
}

void attendance_news(struct call *call)
{
    struct stay *stay = call->state;
    stay->has_news = true;
    if (!stay->is_replying)
        stay->answer(call);
}

static void attend_answer(struct call *call)
{
    struct stay *stay = call->state;
    stay->has_news = false;
    stay->is_replying = true;
    attendance_send(call, news_await);
}

void attend_serve(struct call *call)
{
    struct stay *stay = stay_begin(call, attend_answer);
    g_autoptr(GError) error = NULL;
    const Attend *attend = call->request->attend;
    if (!attend->payload || payload_check(attend->payload, &error))
        stay->visit =
            cluster_attend(rounds_core(call->controller), &call->actor, attend, call, &error);
    if (!stay->visit) {
        call_fail(call, error);
        return;
    }
    call->on_end = visit_end;
    attend_answer(call);
}

/* If the call must begin again, it is then in no danger of making a second job or step. */
static void request_become_attend(struct call *call, uint64_t job_id, const Step *step)
{
    Attend attend = ATTEND__INIT;
    attend.job_id = job_id;
    attend.has_step = step != NULL;
    attend.step = step ? step->id : 0;
    attend.payload = step ? call->request->step_create->payload : NULL;
    Request request = REQUEST__INIT;
    request.cluster = call->request->cluster;
    request.body_case = REQUEST__BODY_ATTEND;
    request.attend = &attend;
    Request *before = call->request;
    call->request = message_copy(&request);
    call->change_us = 0;
    message_free(before);
}

static void job_attend(struct call *call)
{
    const struct stay *stay = call->state;
    request_become_attend(call, stay->submitted, NULL);
    attend_answer(call);
}

void submission_attend(struct call *call, Reply *receipt)
{
    struct stay *stay = stay_begin(call, attend_answer);
    Attend attend = ATTEND__INIT;
    attend.job_id = stay->submitted = receipt->submitted->job_id;
    stay->visit = cluster_attend(rounds_core(call->controller), &call->actor, &attend, call, NULL);
    stay->is_replying = true;
    call->on_end = stay->visit ? visit_end : NULL;
    call_reply_more(call, receipt, stay->visit ? job_attend : NULL);
}

static void step_attend(struct call *call)
{
    struct stay *stay = call->state;
    struct visit_report report;
    if (cluster_visit_read(rounds_core(call->controller), stay->visit, &report, NULL) &&
        report.step)
        request_become_attend(call, report.step->job_id, report.step);
    stay->answer = attend_answer;
    news_await(call);
}

static void step_answer(struct call *call)
{
    struct stay *stay = call->state;
    stay->has_news = false;
    stay->is_replying = true;
    attendance_send(call, step_attend);
}

static void step_give_up(struct call *call)
{
    const struct stay *stay = call->state;
    struct visit_report report;
    if (stay->is_replying)
        return;
    /* The step may have started in this very round. */
    if (cluster_visit_read(rounds_core(call->controller), stay->visit, &report, NULL) &&
        !report.step)
        call_refuse(call, FAULT__CODE__NODES_BUSY, "%s", stay->wait);
    else
        step_answer(call);
}

static void step_await(struct call *call)
{
    const StepCreate *create = call->request->step_create;
    if (create->limits_wait)
        call_after_pause(call, create->wait_seconds, step_give_up);
    news_await(call);
}

static void srun_prolog_demand(struct call *call)
{
    Attendance attendance = ATTENDANCE__INIT;
    attendance.hooks = (HookSettings *)rounds_config(call->controller)->hooks;
    call_reply(call, REPLY_OF(ATTENDANCE, .attendance = &attendance));
}

void step_create_serve(struct call *call)
{
    const StepCreate *create = call->request->step_create;
    if (create->owes_prolog && *rounds_config(call->controller)->hooks->srun_prolog) {
        srun_prolog_demand(call);
        return;
    }
    StepCreate options = *create;
    options.payload = NULL;
    struct stay *stay = stay_begin(call, step_answer);
    g_autoptr(GError) error = NULL;
    if (store_check(call, &error) && options_check(&options, create->token, &error) &&
        payload_check(create->payload, &error))
        stay->visit = cluster_step_request(rounds_core(call->controller), &call->actor, create,
                                           call, &stay->wait, &error);
    if (!stay->visit) {
        call_fail(call, error);
        return;
    }
    call->on_end = visit_end;
    if (!stay->wait) {
        step_answer(call);
    } else if (create->limits_wait && !create->wait_seconds) {
        step_give_up(call);
    } else {
        stay->is_replying = true;
        g_ptr_array_add(call->notes, g_strdup_printf("the step waits: %s", stay->wait));
        call_reply_more(call, &(Reply)REPLY__INIT, step_await);
    }
}

/* Like a node's ending, it is taken while it cannot be stored, and acknowledged once it is. */
void job_finish_serve(struct call *call)
{
    g_autoptr(GError) error = NULL;
    call->reply_need = NEEDS_COMMIT;
    if (cluster_job_finish(rounds_core(call->controller), &call->actor, call->request->job_finish,
                           &error))
        call_reply(call, NULL);
    else
        call_fail(call, error);
}
