#include "harness/sim_jobs.h"

#include <glib/gstdio.h>

static char *tree_describe(uint32_t nodes)
{
    GString *tree = g_string_new(NULL);
    for (uint32_t first = 1; first <= nodes; first += LEAF_NODES)
        g_string_append_printf(tree, "SwitchName=s%u Nodes=n[%u-%u]\n", first / LEAF_NODES, first,
                               MIN(first + LEAF_NODES - 1, nodes));
    g_string_append_printf(tree, "SwitchName=top Switches=s[0-%u]\n", (nodes - 1) / LEAF_NODES);
    return g_string_free(tree, false);
}

struct sim *sim_site_new(const char *settings, uint32_t switched_nodes)
{
    g_autofree char *dir = g_dir_make_tmp(NULL, NULL);
    g_autofree char *tree_path = g_build_filename(dir, "topology.conf", NULL);
    g_autofree char *path = g_build_filename(dir, "slurm.conf", NULL);
    g_autofree char *tree = switched_nodes ? tree_describe(switched_nodes) : NULL;
    g_assert_true(!tree || g_file_set_contents(tree_path, tree, -1, NULL));
    g_autofree char *text = g_strdup_printf("ClusterName=t\nSlurmdTimeout=0\n%s\n%s\n", settings,
                                            tree ? "TopologyPlugin=topology/tree" : "");
    g_autoptr(GError) error = NULL;
    struct config *config = config_parse(text, path, &error);
    g_assert_no_error(error);
    g_remove(tree_path);
    g_remove(dir);
    return sim_open(config, SIM_EPOCH);
}

static Clause *clause_new(const char *word)
{
    g_auto(GStrv) sides = g_strsplit(word, "=", 2);
    Clause *clause = message_new(&clause__descriptor);
    message_text_set(&clause->key, sides[0]);
    message_text_set(&clause->value, sides[1]);
    return clause;
}

void sim_entity_load(struct sim *sim, Selector__Subject subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    AUTO_MESSAGE Selector *selector = message_new(&selector__descriptor);
    selector->subject = subject;
    selector->where = g_new(Clause *, g_strv_length(words));
    for (char **word = words; *word; word++)
        selector->where[selector->n_where++] = clause_new(*word);
    AccountEdit edit = ACCOUNT_EDIT__INIT;
    edit.verb = ACCOUNT_EDIT__VERB__LOAD;
    edit.selector = selector;
    AccountChange change = ACCOUNT_CHANGE__INIT;
    change.edits = (AccountEdit *[]){ &edit };
    change.n_edits = 1;
    ACTOR(root, ROOT);
    g_autoptr(GError) error = NULL;
    message_free(cluster_accounts_change(sim->cluster, &root, &change, &error));
    g_assert_no_error(error);
    const char *name = selector->where[0]->value;
    if (subject == SELECTOR__SUBJECT__USER)
        registry_uid_set(cluster_registry(sim->cluster), name,
                         (uint32_t)g_ascii_strtoull(name + 1, NULL, 10));
}

bool sim_reserve(struct sim *sim, const char *name, const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, " =", -1);
    AUTO_MESSAGE ReservationUpdate *update = message_new(&reservation_update__descriptor);
    update->action = PARTITION_UPDATE__ACTION__CREATE;
    message_text_set(&update->name, name);
    update->settings = g_new(Setting *, g_strv_length(words) / 2);
    for (char **word = words; *word; word += 2) {
        Setting *setting = update->settings[update->n_settings++] =
            message_new(&setting__descriptor);
        message_text_set(&setting->key, word[0]);
        message_text_set(&setting->value, word[1]);
    }
    ACTOR(root, ROOT);
    g_autofree char *made = cluster_reservation_update(sim->cluster, &root, update, NULL);
    return made != NULL;
}

bool sim_job_submit(struct sim *sim, struct sim_job *job, Shape *shape, Terms *terms)
{
    ACTOR(actor, job->uid);
    JobSpec spec = JOB_SPEC__INIT;
    spec.shape = shape;
    spec.terms = terms;
    Submit submit = SUBMIT__INIT;
    submit.spec = &spec;
    submit.payload = &(Payload)PAYLOAD__INIT;
    AUTO_MESSAGE Submitted *submitted = cluster_submit(sim->cluster, &actor, &submit, NULL, NULL);
    if (!submitted)
        return false;
    job->id = submitted->job_id;
    sim->timed_jobs = g_slist_append(sim->timed_jobs, job);
    return true;
}

/* On all its nodes at once, so that no round sees it half gone. */
static void job_end(struct sim *sim, struct sim_job *job)
{
    Ending__Kind kind = ENDING__KIND__EXITED;
    for (struct sim_agent *agent = sim->agents; agent < sim->agents + sim->node_count; agent++) {
        struct sim_attempt *attempt = sim_running(agent, job->id);
        if (!attempt)
            continue;
        sim_attempt_end(agent, attempt, kind, 0);
        sim_deliver(sim, agent);
        kind = ENDING__KIND__ORDERED;
    }
}

void sim_date_set(struct sim *sim, int64_t date)
{
    sim_time_pass(sim, date * G_USEC_PER_SEC - sim->now.wall_us);
    for (GSList *link = sim->timed_jobs; link; link = link->next) {
        struct sim_job *job = link->data;
        if (job->run && job->end_time <= date)
            job_end(sim, job);
    }
}

int64_t sim_next_end(const struct sim *sim)
{
    int64_t first = INT64_MAX;
    for (GSList *link = sim->timed_jobs; link; link = link->next) {
        const struct sim_job *job = link->data;
        first = job->run ? MIN(first, job->end_time) : first;
    }
    return first;
}

static void job_update(const struct sim *sim, struct sim_job *job, const Job *stored)
{
    bool is_suspended = stored->state == JOB__STATE__SUSPENDED;
    job->run = is_suspended || stored->state == JOB__STATE__RUNNING ? stored->run : NULL;
    job->start_time = stored->run ? stored->run->start_time : 0;
    job->nodes = 0;
    if (!job->run)
        return;
    job->attempt = stored->attempt;
    job->cpus = stored->cpu_count;
    job->minutes = stored->terms->time_limit;
    job->run_seconds = MIN(job->run_seconds, 60 * (int64_t)job->minutes);
    job->end_time =
        is_suspended ? INT64_MAX : job->start_time + job->run->suspended_seconds + job->run_seconds;
    g_autoptr(Bitmap) nodes =
        config_nodes_select(cluster_config(sim->cluster), job->run->nodes, NULL);
    BITMAP_FOREACH(node, nodes)
        job->nodes |= 1U << node;
}

void sim_jobs_update(struct sim *sim)
{
    for (GSList *link = sim->timed_jobs; link; link = link->next) {
        struct sim_job *job = link->data;
        job_update(sim, job, sim_stored(sim, job->id, -1));
    }
}
