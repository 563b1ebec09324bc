/* Parses a shape's GRES lists into one request for each resource, and derives implied counts. */
#include <inttypes.h>

#include "base/fault.h"
#include "model/gres.h"

#define REFUSE(error, ...) fault_set(error, FAULT__CODE__INVALID_GRES, __VA_ARGS__)

static struct gres_request *request_at(const GArray *requests, guint index)
{
    return &g_array_index(requests, struct gres_request, index);
}

static struct gres_request *request_obtain(GArray *requests, const struct gres_item *item,
                                           GError **error)
{
    for (guint i = 0; i < requests->len; i++) {
        struct gres_item *known = &request_at(requests, i)->what;
        if (!g_str_equal(known->name, item->name))
            continue;
        if (g_ascii_strcasecmp(known->type, item->type) == 0)
            return request_at(requests, i);
        if (!*known->type || !*item->type) {
            REFUSE(error, "%s is asked for both with and without a type", item->name);
            return NULL;
        }
    }
    struct gres_request request = { *item, .is_gpu = g_str_equal(item->name, GRES_GPU) };
    g_array_append_val(requests, request);
    return request_at(requests, requests->len - 1);
}

/* Sets the figure at `offset` in each request that the list names. */
static bool list_read(GArray *requests, const char *text, size_t offset, GError **error)
{
    if (!*text || g_str_equal(text, GRES_NONE))
        return true;
    g_autoptr(GArray) items = gres_list_parse(text, NULL, error);
    for (guint i = 0; items && i < items->len; i++) {
        const struct gres_item *item = &g_array_index(items, struct gres_item, i);
        if (item->count == 0)
            continue;
        struct gres_request *request = request_obtain(requests, item, error);
        if (!request)
            return false;
        G_STRUCT_MEMBER(uint64_t, request, offset) = item->count;
    }
    return items;
}

/* Makes a count agree with what the requests imply. In a step, an explicit count wins. */
struct implication {
    Shape *shape;
    bool is_step;
    GError **error;
};

static bool count_imply(const struct implication *from, uint32_t *count, uint64_t implied,
                        const char *unit)
{
    if (implied > INT32_MAX)
        return REFUSE(from->error, "its GPU options come to %" PRIu64 " %s", implied, unit);
    *count = *count ?: (uint32_t)implied;
    return *count == implied || from->is_step ||
           REFUSE(from->error, "its GPU options come to %" PRIu64 " %s, and it asks for %u",
                  implied, unit, *count);
}

static bool division_check(const struct implication *from, uint64_t total, uint64_t each,
                           const char *unit)
{
    return total % each == 0 ||
           REFUSE(from->error, "%" PRIu64 " GPUs do not divide into %" PRIu64 " for each %s", total,
                  each, unit);
}

static bool nodes_imply(const struct implication *from, const struct gres_request *request)
{
    Shape *shape = from->shape;
    uint64_t nodes = request->per_job / request->per_node;
    if (nodes >= shape->min_nodes && nodes <= shape->max_nodes)
        shape->min_nodes = 0;
    if (!division_check(from, request->per_job, request->per_node, "node") ||
        !count_imply(from, &shape->min_nodes, nodes, "nodes"))
        return false;
    shape->max_nodes = shape->min_nodes;
    return true;
}

static uint64_t product(uint64_t count, uint32_t factor)
{
    return count > MAX_GRES_COUNT / factor ? MAX_GRES_COUNT : count * factor;
}

static bool tasks_imply(const struct implication *from, const struct gres_request *request)
{
    Shape *shape = from->shape;
    uint64_t gpus = request->per_job ?: request->per_node;
    uint32_t *tasks = request->per_job ? &shape->tasks : &shape->tasks_per_node;
    if (!gpus && request->tasks_per_unit && !shape->tasks && !shape->tasks_per_node)
        return REFUSE(from->error, "--ntasks-per-gpu needs a count of GPUs or of tasks");
    if (!gpus)
        return !request->tasks_per_unit || from->is_step ||
               (shape->tasks ?: shape->tasks_per_node) % request->tasks_per_unit == 0 ||
               REFUSE(from->error, "%u tasks do not divide into %u for each GPU",
                      shape->tasks ?: shape->tasks_per_node, request->tasks_per_unit);
    if (!request->per_job && (shape->tasks || shape->tasks_per_node))
        return true;
    if (request->tasks_per_unit)
        return count_imply(from, tasks, product(gpus, request->tasks_per_unit), "tasks");
    return division_check(from, gpus, request->per_task, "task") &&
           count_imply(from, tasks, gpus / request->per_task, "tasks");
}

static bool request_resolve(const struct implication *from, struct gres_request *request)
{
    Shape *shape = from->shape;
    if (request->per_socket && !shape->sockets_per_node)
        return REFUSE(from->error, "--gpus-per-socket needs --sockets-per-node");
    if (request->per_socket)
        request->per_node =
            MAX(request->per_node, product(request->per_socket, shape->sockets_per_node));
    if (request->is_gpu)
        request->tasks_per_unit = shape->tasks_per_gpu;
    if (request->tasks_per_unit && (request->per_task || request->per_socket))
        return REFUSE(from->error,
                      "--ntasks-per-gpu cannot be given with --gpus-per-task or --gpus-per-socket");
    bool follows_tasks = request->per_task || request->tasks_per_unit;
    if ((request->per_job && request->per_node && !nodes_imply(from, request)) ||
        (follows_tasks && !tasks_imply(from, request)))
        return false;
    if (request->per_job && request->per_job < shape->min_nodes)
        return REFUSE(from->error,
                      "it asks for %" PRIu64 " GPUs on %u nodes, and each node needs one",
                      request->per_job, shape->min_nodes);
    if (request->per_node || follows_tasks)
        request->per_job = 0;
    return true;
}

/* Totals of several types are shared out evenly, since only one total can steer the search. */
static bool totals_resolve(const struct implication *from, GArray *requests)
{
    guint totals = 0;
    for (guint i = 0; i < requests->len; i++)
        totals += request_at(requests, i)->per_job > 0;
    if (totals < 2)
        return true;
    uint32_t nodes = from->shape->max_nodes = from->shape->min_nodes = from->shape->min_nodes ?: 1;
    for (guint i = 0; i < requests->len; i++) {
        struct gres_request *request = request_at(requests, i);
        if (request->per_job % nodes)
            return REFUSE(from->error,
                          "--gpus names several types, so each must divide among "
                          "the %u nodes",
                          nodes);
        request->per_node += request->per_job / nodes;
        request->per_job = 0;
    }
    return true;
}

static GArray *requests_read(const struct implication *from)
{
    const Shape *shape = from->shape;
    GError **error = from->error;
    g_autoptr(GArray) requests = g_array_new(false, false, sizeof(struct gres_request));
    if (!list_read(requests, shape->gres_per_job, offsetof(struct gres_request, per_job), error) ||
        !list_read(requests, shape->gres_per_node, offsetof(struct gres_request, per_node),
                   error) ||
        !list_read(requests, shape->gres_per_socket, offsetof(struct gres_request, per_socket),
                   error) ||
        !list_read(requests, shape->gres_per_task, offsetof(struct gres_request, per_task), error))
        return NULL;
    guint gpu_requests = 0, shard_requests = 0;
    for (guint i = 0; i < requests->len; i++) {
        gpu_requests += request_at(requests, i)->is_gpu;
        shard_requests += gres_is_shard(request_at(requests, i)->what.name);
    }
    if (shard_requests && (gpu_requests || shape->tasks_per_gpu)) {
        REFUSE(error, "it asks for both GPUs and shards: choose one");
        return NULL;
    }
    if (shape->tasks_per_gpu && gpu_requests > 1) {
        REFUSE(error, "--ntasks-per-gpu works with one type of GPU");
        return NULL;
    }
    if (shape->tasks_per_gpu && gpu_requests == 0)
        request_obtain(requests, &(struct gres_item){ .name = GRES_GPU }, NULL);
    for (guint i = 0; i < requests->len; i++)
        if (!request_resolve(from, request_at(requests, i)))
            return NULL;
    return totals_resolve(from, requests) ? g_steal_pointer(&requests) : NULL;
}

GArray *gres_requests_read(Shape *shape, GError **error)
{
    return requests_read(&(struct implication){ shape, false, error });
}

GArray *gres_step_requests_read(Shape *shape, GError **error)
{
    return requests_read(&(struct implication){ shape, true, error });
}
