#include "controller/names.h"
#include "controller/people.h"

enum { FRESH_SECONDS = 60 };

/* A question is its kind followed by a name. */
enum question_kind { UID_OF_USER = 'u', GID_OF_GROUP = 'g' };

struct answer {
    char *question;
    char *name; /* NULL if there is no such user or group. */
    uint32_t id;
    int64_t time_us;
};

struct inquiry {
    GPtrArray *answers;
    call_step *again;
};

static void answer_free(void *data)
{
    struct answer *answer = data;
    if (!answer)
        return;
    g_free(answer->question);
    g_free(answer->name);
    g_free(answer);
}

static void inquiry_free(void *data)
{
    struct inquiry *inquiry = data;
    g_ptr_array_unref(inquiry->answers);
    g_free(inquiry);
}

static void answer_find(struct answer *answer)
{
    const char *subject = answer->question + 1;
    answer->name = *answer->question == GID_OF_GROUP ? group_find(subject, &answer->id)
                                                     : user_find(subject, &answer->id);
}

static bool answers_find(void *data, struct store *unused, GError **error)
{
    const struct inquiry *inquiry = ((struct call *)data)->state;
    for (guint i = 0; i < inquiry->answers->len; i++)
        answer_find(inquiry->answers->pdata[i]);
    return true;
}

/* An answer may be a minute old, so it takes no uid from anybody. Only callers.c does that. */
static void answer_teach(struct controller *controller, const struct answer *answer)
{
    if (!answer || !answer->name)
        return;
    struct cluster *cluster = rounds_core(controller);
    struct registry *registry = cluster_registry(cluster);
    const char *subject = answer->question + 1;
    const Entity *user = registry_find(registry, ENTITY__KIND__USER, subject);
    if (*answer->question == GID_OF_GROUP)
        cluster_group_learn(cluster, answer->name, answer->id);
    else if (user && !user->has_uid && !registry_claimant(registry, answer->id))
        registry_uid_learn(registry, subject, answer->id);
}

static void answers_keep(struct call *call)
{
    struct inquiry *inquiry = g_steal_pointer(&call->state);
    call_step *again = inquiry->again;
    for (guint i = 0; i < inquiry->answers->len; i++) {
        struct answer *answer = g_steal_pointer(&inquiry->answers->pdata[i]);
        answer->time_us = g_get_monotonic_time();
        g_hash_table_replace(call->controller->names, answer->question, answer);
    }
    inquiry_free(inquiry);
    call->state_free = NULL;
    again(call);
}

static void questions_add(GPtrArray *questions, enum question_kind kind, GPtrArray *subjects)
{
    for (guint i = 0; i < subjects->len; i++)
        g_ptr_array_add(questions, g_strdup_printf("%c%s", kind, (char *)subjects->pdata[i]));
    g_ptr_array_set_size(subjects, 0);
}

static GPtrArray *questions_of(const struct call *call)
{
    struct cluster *cluster = rounds_core(call->controller);
    const struct registry *registry = cluster_registry(cluster);
    const Request *request = call->request;
    GPtrArray *questions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(g_free);
    if (!call->actor.is_admin)
        cluster_groups_list(cluster, subjects);
    questions_add(questions, GID_OF_GROUP, subjects);
    /* A stranger can add nobody. */
    if (request->body_case == REQUEST__BODY_ACCOUNT_CHANGE &&
        (call->actor.is_admin || registry_user(registry, call->actor.caller->uid)))
        for (size_t i = 0; i < request->account_change->n_edits; i++)
            edit_users_list(request->account_change->edits[i], subjects);
    questions_add(questions, UID_OF_USER, subjects);
    return questions;
}

bool call_names_resolve(struct call *call, call_step *again)
{
    struct controller *controller = call->controller;
    if (!controller->names)
        controller->names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, answer_free);
    g_autoptr(GPtrArray) questions = questions_of(call);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new_with_free_func(answer_free);
    for (guint i = 0; i < questions->len; i++) {
        struct answer *answer = g_hash_table_lookup(controller->names, questions->pdata[i]);
        if (answer &&
            g_get_monotonic_time() - answer->time_us < FRESH_SECONDS * G_TIME_SPAN_SECOND) {
            answer_teach(controller, answer);
            continue;
        }
        answer = g_new0(struct answer, 1);
        answer->question = g_strdup(questions->pdata[i]);
        g_ptr_array_add(wanted, answer);
    }
    if (!wanted->len)
        return true;
    struct inquiry *inquiry = call->state = g_new(struct inquiry, 1);
    *inquiry = (struct inquiry){ g_steal_pointer(&wanted), again };
    call->state_free = inquiry_free;
    call_after_work(call, controller->name_finders, answers_find, answers_keep);
    return false;
}

void call_users_teach(struct call *call)
{
    g_autoptr(GPtrArray) questions = questions_of(call);
    for (guint i = 0; i < questions->len; i++)
        answer_teach(call->controller,
                     g_hash_table_lookup(call->controller->names, questions->pdata[i]));
}
