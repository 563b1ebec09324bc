/* Why a job is pending, what is in its way, and whether waiting is enough. */
#include <time.h>

#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/why/why.h"
#include "model/causes.h"
#include "model/job.h"
#include "model/tasks/set.h"

#define LATER "later, "
#define NEVER "never, unless "
#define CHANGED NEVER "its request or the limit is changed"
#define REFILLED "the usage decays or is reset, or the limit is raised"
#define USED_UP "the time that a limit allows is used up"

/* The first row whose pattern matches the name of the reason applies. */
static const struct meaning {
    const char *reasons;
    const char *words;
    const char *outlook;
} meanings[] = {
    { "None", "the scheduler has not come to it yet", LATER "in its turn" },
    { "Resources", "it is first in line, and other jobs have what it needs",
      LATER "when those jobs end" },
    { "Priority", "other jobs are ahead of it in line", LATER "in its turn" },
    { "Dependency", "it depends on other jobs", LATER "once its dependency is fulfilled" },
    { "DependencyNeverSatisfied", "its dependency can no longer be fulfilled",
      NEVER "the dependency is changed with scontrol update" },
    { "BeginTime", "it may not begin yet", LATER "once its begin time has come" },
    { "JobHeldUser", "it is held", NEVER "its owner runs scontrol release" },
    { "JobHeldAdmin", "an administrator holds it", NEVER "an administrator runs scontrol release" },
    { "job_requeued_in_held_state", "it was requeued and held",
      NEVER "its owner runs scontrol release" },
    { "JobHold*", "it is held", NEVER "it is released with scontrol release" },
    { "JobArrayTaskLimit", "its array has as many tasks under way as it allows",
      LATER "as other tasks end" },
    { "PartitionDown", "its partition is down", NEVER "an administrator sets the partition up" },
    { "PartitionInactive", "its partition is inactive",
      NEVER "an administrator sets the partition up" },
    { "Partition*", "its partition does not allow what it asks for",
      NEVER "its request or the partition is changed" },
    { "MaxMemPerLimit", "it asks for more memory than its partition allows", CHANGED },
    { "BadConstraints", "no nodes match what it asks for",
      NEVER "its request or the nodes are changed" },
    { "ReqNodeNotAvail", "nodes that it needs are not available",
      LATER "if those nodes become available" },
    { "TooFewNodesUp", "too few nodes of its partition are up", LATER "if more of them return" },
    { "NodeDown", "nodes that it needs are down", LATER "if those nodes return" },
    { "ReservationDeleted", "its reservation is gone", NEVER "it is given another, or none" },
    { "ReservedForMaintenance", "it would run into maintenance",
      LATER "after that, or sooner with a shorter time limit" },
    { "ReservedForOthers", "it would run into a reservation of its nodes for others",
      LATER "after that, or sooner with a shorter time limit" },
    { "Reservation*", "it waits for its reservation", LATER "when the reservation can take it" },
    { "Licenses", "too few of the licences that it needs are free", LATER "when enough are" },
    { "Invalid*", "its account or QOS is no longer valid",
      NEVER "it is given another, or that is restored" },
    { "*NotAllowed", "its partition does not admit its account or QOS",
      NEVER "its request or the partition is changed" },
    { "*PerJob*", "it asks for more than a limit allows any one job", CHANGED },
    { "*PerNode*", "it asks for more than a limit allows on one node", CHANGED },
    { "QOSUsageThreshold", "its fair share is below the threshold of its QOS",
      LATER "as its usage decays" },
    { "QOSMin*", "it asks for less than its QOS demands", CHANGED },
    { "*Run*Min*", "running jobs have booked all the time that a limit allows",
      LATER "as those jobs go on or end" },
    { "*Grp*Minutes*", USED_UP, NEVER REFILLED },
    { "*GrpWall*", USED_UP, NEVER REFILLED },
    { "Assoc*", "a limit of its user or account has been reached",
      LATER "when other jobs under that limit end" },
    { "*Max*", "a limit of its QOS has been reached",
      LATER "when other jobs under that limit end" },
    { "QOS*", "a limit of its QOS has been reached", LATER "when other jobs under that limit end" },
    { "*", "something holds it back", LATER "once that has passed" },
};

static const struct meaning booked = { "", "running jobs have booked what is left of a budget",
                                       LATER "if those jobs end before their time limits" };
static const struct meaning too_long = { "", "it asks for more time than is left of a budget",
                                         "with a shorter time limit, or once the budget has room" };

static const struct meaning *reason_meaning(Job__Reason reason)
{
    const char *name = message_enum_name(&job__reason__descriptor, (int)reason);
    const struct meaning *meaning = meanings;
    while (!g_pattern_match_simple(meaning->reasons, name))
        meaning++;
    return meaning;
}

static const struct meaning *meaning_of(const Job *job)
{
    static const struct meaning waiting_preemptor = {
        "", "it has preempted other jobs, which are yet to go",
        LATER "when their grace time is over"
    };
    static const struct meaning withdrawn = { "", "what it asks for has been withdrawn",
                                              NEVER "that is restored, or its request is changed" };
    static const struct meaning over_limit = { "", "a limit does not allow what it asks for",
                                               CHANGED };
    const struct meaning *meaning = reason_meaning(job->reason);
    bool is_budget = g_str_equal(meaning->words, USED_UP);
    if (is_budget && job_outlook(job)->awaits_bookings && !*job_outlook(job)->barrier)
        return &booked;
    if (is_budget && job_outlook(job)->minutes_allowed)
        return &too_long;
    if (g_str_has_suffix(job->cause, CAUSE_EVEN_ALONE))
        return &over_limit;
    if (job->awaits_victims)
        return &waiting_preemptor;
    /* These two have a cause only when no wait would help. */
    if (*job->cause &&
        (job->reason == JOB__REASON__Licenses || job->reason == JOB__REASON__Reservation))
        return &withdrawn;
    return meaning;
}

static bool reason_is_final(const Job *job)
{
    return g_str_has_prefix(meaning_of(job)->outlook, NEVER);
}

bool why_job_is_stuck(const Job *job)
{
    return reason_is_final(job) || *job_outlook(job)->barrier;
}

const char *why_waiting_words(const Job *job)
{
    return meaning_of(job)->words;
}

struct queue_position {
    const Job *job;
    uint64_t ahead;
};

static void jobs_ahead_count(const struct job_row *row, Job *other, void *context)
{
    struct queue_position *queue_position = context;
    const Job *job = queue_position->job;
    bool contends =
        other->reason == JOB__REASON__Resources || other->reason == JOB__REASON__Priority;
    bool precedes = other->priority == job->priority
                        ? job_submission_id(other) < job_submission_id(job)
                        : other->priority > job->priority;
    if (!contends || !precedes)
        return;
    g_autoptr(TaskSet) tasks = other->array && *other->array->tasks
                                   ? task_set_parse(other->array->tasks, NULL, NULL)
                                   : NULL;
    queue_position->ahead += tasks ? task_set_count(tasks) : 1;
}

/* PrivateData may hide some or all of them. */
static void jobs_ahead_print(const Job *job)
{
    AUTO_MESSAGE JobFilter *filter = job_selection_parse(
        &(struct job_selection){ .partitions = job->partitions, .states = "PENDING" }, NULL);
    struct queue_position queue_position = { job };
    if (filter && why_queue_visit(filter, 0, jobs_ahead_count, &queue_position, NULL) &&
        queue_position.ahead)
        why_line("Ahead", "%s in %s, where its priority is %u",
                 why_count(queue_position.ahead, "job"), job->partitions, job->priority);
}

/* The nodes that it may get. Jobs of other partitions may hold them too. */
static const char *candidate_nodes(const Job *job)
{
    if (*job_outlook(job)->expected_nodes)
        return job_outlook(job)->expected_nodes;
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch_partitions(tool_client(), arena, NULL);
    g_auto(GStrv) names = g_strsplit(job->partitions, ",", -1);
    g_autoptr(GString) nodes = g_string_new(NULL);
    for (size_t i = 0; reply && i < reply->cluster_info->n_partitions; i++) {
        const PartitionInfo *partition = reply->cluster_info->partitions[i];
        if (*partition->nodes && g_strv_contains((const char *const *)names, partition->name))
            g_string_append_printf(nodes, "%s%s", nodes->len ? "," : "", partition->nodes);
    }
    return g_intern_string(nodes->str);
}

static void blockers_print(const Job *job, const Shape *shape)
{
    if (*job->terms->dependency)
        why_line("Awaits", "%s", job->terms->dependency);
    if (*job_outlook(job)->unavailable_nodes)
        why_nodes_summarise("Blocker", job_outlook(job)->unavailable_nodes);
    if (job->reason == JOB__REASON__Priority)
        jobs_ahead_print(job);
    bool contends = job->reason == JOB__REASON__Priority || job->reason == JOB__REASON__Resources;
    const char *nodes = contends ? candidate_nodes(job) : "";
    if (*nodes)
        why_holders_print("Blocker", (struct job_selection){ .nodes = nodes },
                          why_shortages_print(job, shape, nodes));
    if (job->reason == JOB__REASON__Licenses)
        why_licenses_print(shape);
    if (job->reason == JOB__REASON__Licenses || job->reason == JOB__REASON__Reservation ||
        job->reason == JOB__REASON__ReservedForMaintenance ||
        job->reason == JOB__REASON__ReservedForOthers)
        why_reservations_print(job, shape);
}

static const char *blocker_words(const Job *blocker)
{
    if (job_state_is_final(blocker->state))
        return why_text("ended %s", job_state_name(blocker->state));
    if (reason_is_final(blocker))
        return why_text("cannot start: %s", why_waiting_words(blocker));
    return why_text("cannot start: %s", *job_outlook(blocker)->barrier
                                            ? job_outlook(blocker)->barrier
                                            : "its dependencies cannot be met");
}

/* False if the dependency may yet be met. */
static bool stuck_dependency_print(const Job *job)
{
    AUTO_MESSAGE Job *blocker = why_dependency_blocker(job);
    if (!blocker)
        return false;
    if (blocker->id == job->id) {
        why_line("Starts", NEVER "its dependencies are changed, since they cannot all be met");
        return true;
    }
    why_line("Blocker", "it waits for job %s, which %s", why_job_id(blocker),
             blocker_words(blocker));
    why_line("Starts", NEVER "job %s is made to run, or the dependency is changed",
             why_job_id(blocker));
    return true;
}

static bool misses_deadline(const Job *job)
{
    const Terms *terms = job->terms;
    uint32_t minutes = terms->time_min ?: terms->time_limit;
    int64_t seconds = minutes == MINUTES_UNLIMITED ? 0 : 60 * (int64_t)minutes;
    int64_t start = job_outlook(job)->expected_start;
    return start && terms->deadline && start + seconds > terms->deadline;
}

static void start_print(const Job *job)
{
    const Outlook *outlook = job_outlook(job);
    bool needs_change = reason_is_final(job) || meaning_of(job) == &too_long;
    if (!needs_change && *outlook->barrier) {
        why_line("Blocker", "%s", outlook->barrier);
        why_line("Starts", NEVER "that or its request is changed");
    } else if (!needs_change && stuck_dependency_print(job)) {
        return;
    } else if (misses_deadline(job)) {
        why_line("Starts", NEVER "jobs ahead of it end early: at %s it would miss its deadline",
                 why_date(outlook->expected_start));
    } else if (outlook->expected_start) {
        why_line("Starts", LATER "expected at %s%s%s", why_date(outlook->expected_start),
                 *outlook->expected_nodes ? " on " : "", outlook->expected_nodes);
    } else {
        why_line("Starts", "%s", meaning_of(job)->outlook);
    }
    if (outlook->minutes_allowed)
        why_line("", "the limits on time now allow it %s: scontrol update JobId=%s TimeLimit=%u",
                 why_minutes(outlook->minutes_allowed), why_job_id(job), outlook->minutes_allowed);
}

void why_waiting_print(const Job *job, const Shape *shape)
{
    why_line("Why", "%s", why_waiting_words(job));
    if (*job->cause)
        why_line("Cause", "%s", job->cause);
    blockers_print(job, shape);
    start_print(job);
    if (job->terms->begin_time > time(NULL))
        why_line("", "not before %s", why_date(job->terms->begin_time));
    if (job->terms->deadline)
        why_line("", "only if it can end by its deadline, %s", why_date(job->terms->deadline));
}
