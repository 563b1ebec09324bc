#include "node/gpu_binding.h"

#include "base/fault.h"
#include "model/gres.h"

struct candidate {
    uint32_t number;
    const char *type;
    struct bitmap *cpus; /* The kernel's CPUs near it. NULL means all. */
    uint32_t tasks;      /* That have been given it so far. */
    bool near;           /* To the task at hand. */
};

static void candidate_clear(void *candidate)
{
    g_free(((struct candidate *)candidate)->cpus);
}

static GArray *candidates_list(const struct binding_request *request, const GArray *gpus)
{
    GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
    g_array_set_clear_func(candidates, candidate_clear);
    for (guint i = 0; i < gpus->len; i++) {
        const struct held_gpu *gpu = &g_array_index(gpus, struct held_gpu, i);
        struct candidate candidate = {
            gpu->number,
            gpu->device->type,
            topology_cores_cpus(request->topology, request->size, gpu->device->cores),
        };
        g_array_append_val(candidates, candidate);
    }
    return candidates;
}

static struct candidate *candidate_at(const GArray *candidates, guint index)
{
    return &g_array_index(candidates, struct candidate, index);
}

/* A task that is near none of them is as near to one as to another. */
static void nearness_mark(GArray *candidates, const struct bitmap *cpus)
{
    bool any = false;
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *each = candidate_at(candidates, i);
        each->near = !cpus || !each->cpus || bitmap_intersects(each->cpus, cpus);
        any |= each->near;
    }
    for (guint i = 0; i < candidates->len && !any; i++)
        candidate_at(candidates, i)->near = true;
}

/* No GPU gets a task beyond its `room` while another has room. Among equals, a near one is best. */
static void next_choose(GArray *candidates, const char *type, uint32_t room, struct bitmap *chosen)
{
    struct candidate *best = NULL;
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *each = candidate_at(candidates, i);
        if (bitmap_test(chosen, each->number) ||
            (*type && g_ascii_strcasecmp(type, each->type) != 0))
            continue;
        if (!best || each->tasks / room < best->tasks / room ||
            (each->tasks / room == best->tasks / room && each->near && !best->near))
            best = each;
    }
    if (best) {
        best->tasks++;
        bitmap_set(chosen, best->number);
    }
}

/* First those of each type that a task asked for, and then any. */
static void own_choose(GArray *candidates, const GArray *asked, uint32_t count,
                       struct bitmap *chosen)
{
    count = MIN(count, candidates->len);
    for (guint i = 0; asked && i < asked->len; i++) {
        const struct gres_item *item = &g_array_index(asked, struct gres_item, i);
        if (!g_str_equal(item->name, GRES_GPU) || !*item->type)
            continue;
        for (uint64_t k = MIN(item->count, count - bitmap_count(chosen)); k > 0; k--)
            next_choose(candidates, item->type, 1, chosen);
    }
    while (bitmap_count(chosen) < count)
        next_choose(candidates, "", 1, chosen);
}

static bool listed_choose(const GArray *candidates, const GArray *numbers, struct bitmap *chosen,
                          GError **error)
{
    g_autoptr(Bitmap) held = bitmap_new(chosen->size);
    for (guint i = 0; i < candidates->len; i++)
        bitmap_set(held, candidate_at(candidates, i)->number);
    for (guint i = 0; i < numbers->len; i++) {
        unsigned number = g_array_index(numbers, unsigned, i);
        if (number >= held->size || !bitmap_test(held, number)) {
            g_autoptr(GString) text = g_string_new(NULL);
            bitmap_format(text, held);
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "--gpu-bind names GPU %u, and here the step's are numbered %s", number,
                             text->str);
        }
        bitmap_set(chosen, number);
    }
    return true;
}

static bool task_choose(GArray *candidates, const struct binding *gpu_bind, const GArray *asked,
                        uint32_t local_rank, struct bitmap *chosen, GError **error)
{
    switch (gpu_bind->type) {
    case BIND_GPU_LIST:
        return listed_choose(candidates, binding_entry(gpu_bind, local_rank), chosen, error);
    case BIND_SINGLE_GPU:
        next_choose(candidates, "", gpu_bind->count, chosen);
        return true;
    case BIND_GPUS_PER_TASK:
        own_choose(candidates, asked, gpu_bind->count, chosen);
        return true;
    default:
        for (guint i = 0; i < candidates->len; i++)
            if (candidate_at(candidates, i)->near)
                bitmap_set(chosen, candidate_at(candidates, i)->number);
        return true;
    }
}

bool gpu_bindings_make(const struct binding_request *request, const struct binding *gpu_bind,
                       const struct device_access *access, GArray *bindings, GError **error)
{
    if (!access->gpus || gpu_bind->type == BIND_DEFAULT || gpu_bind->type == BIND_NONE)
        return true;
    g_autoptr(GArray) candidates = candidates_list(request, access->gpus);
    g_autoptr(GArray) asked = gres_list_parse(request->gres_per_task ?: "", NULL, NULL);
    size_t numbers = candidate_at(candidates, candidates->len - 1)->number + 1;
    for (uint32_t rank = 0; rank < bindings->len; rank++) {
        struct task_binding *binding = &g_array_index(bindings, struct task_binding, rank);
        nearness_mark(candidates, binding->cpus ?: request->cpus);
        binding->gpus = bitmap_new(numbers);
        if (!task_choose(candidates, gpu_bind, asked, rank, binding->gpus, error))
            return false;
    }
    return true;
}
