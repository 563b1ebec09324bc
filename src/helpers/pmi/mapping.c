#include "helpers/pmi/mapping.h"

/* Old clients read lines of 1024 bytes. With no mapping, they compare host names. */
enum { MAX_MAPPING_BYTES = 960 };

static uint32_t run_length(const uint32_t *nodes, uint32_t start, uint32_t count)
{
    uint32_t end = start;
    while (end < count && nodes[end] == nodes[start])
        end++;
    return end - start;
}

/* Each block is a first node, a number of nodes, and the ranks that each gets in turn. */
static char *blocks_format(const uint32_t *nodes, uint32_t count)
{
    g_autoptr(GString) text = g_string_new("(vector");
    for (uint32_t rank = 0; rank < count;) {
        uint32_t first = nodes[rank];
        uint32_t each = run_length(nodes, rank, count);
        uint32_t span = 0;
        for (; run_length(nodes, rank, count) == each && nodes[rank] == first + span; rank += each)
            span++;
        g_string_append_printf(text, ",(%u,%u,%u)", first, span, each);
        if (text->len >= MAX_MAPPING_BYTES)
            return NULL;
    }
    return g_strconcat(text->str, ")", NULL);
}

/* The shortest prefix that gives the whole when repeated, by Knuth, Morris and Pratt's table. */
static uint32_t period_find(const uint32_t *nodes, uint32_t count)
{
    g_autofree uint32_t *borders = g_new0(uint32_t, count);
    uint32_t border = 0;
    for (uint32_t i = 1; i < count; i++) {
        while (border > 0 && nodes[i] != nodes[border])
            border = borders[border - 1];
        border += nodes[i] == nodes[border];
        borders[i] = border;
    }
    return count - border;
}

char *pmi_mapping_format(const struct task_layout *layout)
{
    /* A client repeats a mapping that runs out. */
    return blocks_format(layout->nodes, layout->task_count)
               ?: blocks_format(layout->nodes, period_find(layout->nodes, layout->task_count));
}
