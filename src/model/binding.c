#include "model/binding.h"

#include <string.h>

#include "base/fault.h"
#include "base/text.h"
#include "base/units.h"

#define GPU_TYPES "closest, map_gpu:LIST, mask_gpu:LIST, none, per_task:COUNT or single:COUNT"

enum { MAX_NUMBER = 65535, MAX_REPEATS = 1 << 20 };

const char cpu_binding_help[] =
    "--cpu-bind=[quiet,|verbose,]TYPE ties each task to some of the step's CPUs. The types:\n"
    "  none              all of the step's CPUs on the node\n"
    "  threads           one hardware thread for each CPU of the task\n"
    "  cores             whole cores\n"
    "  sockets           whole sockets\n"
    "  ldoms             whole NUMA nodes\n"
    "  rank, rank_ldom   the CPU or NUMA node numbered as the task is on its node\n"
    "  map_cpu:LIST      one CPU number for each task, as in 0,2,4 or 0*2,4*2\n"
    "  mask_cpu:LIST     one hexadecimal mask for each task, as in 0x3,0xc\n"
    "  map_ldom:LIST, mask_ldom:LIST   the same for NUMA nodes\n";

const char memory_binding_help[] =
    "--mem-bind=[quiet,|verbose,][prefer,]TYPE chooses the NUMA nodes of each task's memory:\n"
    "  none              any\n"
    "  local             those of the task's CPUs\n"
    "  rank              the one numbered as the task is on its node\n"
    "  map_mem:LIST      one number for each task, as in 0,1 or 0*4,1*4\n"
    "  mask_mem:LIST     one hexadecimal mask for each task, as in 0x1,0x2\n"
    "With prefer, the first of them is tried first and the others remain usable.\n";

enum { FOR_CPUS = 1, FOR_MEMORY = 2, FOR_BOTH = FOR_CPUS | FOR_MEMORY, FOR_GPUS = 4 };
enum effect { TYPE, MAP, MASK, COUNT, QUIET, VERBOSE, PREFER, HELP, AS_ALWAYS };

static const struct word {
    const char *name;
    const char *short_name;
    unsigned options;
    enum effect effect;
    enum binding_type type;
} words[] = {
    { "quiet", "q", FOR_BOTH | FOR_GPUS, QUIET, BIND_DEFAULT },
    { "verbose", "v", FOR_BOTH | FOR_GPUS, VERBOSE, BIND_DEFAULT },
    { "help", NULL, FOR_BOTH, HELP, BIND_DEFAULT },
    { "none", "no", FOR_BOTH | FOR_GPUS, TYPE, BIND_NONE },
    { "threads", "thread", FOR_CPUS, TYPE, BIND_THREADS },
    { "cores", "core", FOR_CPUS, TYPE, BIND_CORES },
    { "sockets", "socket", FOR_CPUS, TYPE, BIND_SOCKETS },
    { "ldoms", "ldom", FOR_CPUS, TYPE, BIND_DOMAINS },
    { "rank", NULL, FOR_CPUS, TYPE, BIND_CPU_RANK },
    { "rank_ldom", NULL, FOR_CPUS, TYPE, BIND_DOMAIN_RANK },
    { "map_cpu:", "mapcpu:", FOR_CPUS, MAP, BIND_CPU_LIST },
    { "mask_cpu:", "maskcpu:", FOR_CPUS, MASK, BIND_CPU_LIST },
    { "map_ldom:", "mapldom:", FOR_CPUS, MAP, BIND_DOMAIN_LIST },
    { "mask_ldom:", "maskldom:", FOR_CPUS, MASK, BIND_DOMAIN_LIST },
    { "prefer", "p", FOR_MEMORY, PREFER, BIND_DEFAULT },
    { "nosort", NULL, FOR_MEMORY, AS_ALWAYS, BIND_DEFAULT },
    { "local", NULL, FOR_MEMORY, TYPE, BIND_LOCAL },
    { "rank", NULL, FOR_MEMORY, TYPE, BIND_DOMAIN_RANK },
    { "map_mem:", "mapmem:", FOR_MEMORY, MAP, BIND_DOMAIN_LIST },
    { "mask_mem:", "maskmem:", FOR_MEMORY, MASK, BIND_DOMAIN_LIST },
    { "closest", NULL, FOR_GPUS, TYPE, BIND_LOCAL },
    { "map_gpu:", "map:", FOR_GPUS, MAP, BIND_GPU_LIST },
    { "mask_gpu:", "mask:", FOR_GPUS, MASK, BIND_GPU_LIST },
    { "per_task:", NULL, FOR_GPUS, COUNT, BIND_GPUS_PER_TASK },
    { "single:", NULL, FOR_GPUS, COUNT, BIND_SINGLE_GPU },
};

struct entry {
    GArray *numbers;
    size_t end; /* How many tasks this entry and those before it serve. */
};

static void entry_clear(void *entry)
{
    g_array_unref(((struct entry *)entry)->numbers);
}

void binding_free(struct binding *binding)
{
    g_free(binding->list);
    g_array_unref(binding->entries);
    g_free(binding);
}

static bool spelling_matches(const char *spelling, const char *text)
{
    if (spelling && g_str_has_suffix(spelling, ":"))
        return text_has_prefix(text, spelling);
    return spelling && g_ascii_strcasecmp(spelling, text) == 0;
}

static const struct word *word_find(const char *text, unsigned option)
{
    for (const struct word *word = words; word < words + G_N_ELEMENTS(words); word++) {
        if ((word->options & option) &&
            (spelling_matches(word->name, text) || spelling_matches(word->short_name, text)))
            return word;
    }
    return NULL;
}

static bool mask_parse(const char *digits, GArray *numbers)
{
    size_t length = strlen(digits);
    if (length > (MAX_NUMBER + 1) / 4)
        return false;
    for (unsigned number = 0; number < length * 4; number++) {
        int digit = g_ascii_xdigit_value(digits[length - 1 - number / 4]);
        if (digit < 0)
            return false;
        if (digit & 1 << number % 4)
            g_array_append_val(numbers, number);
    }
    return numbers->len > 0;
}

static bool numbers_parse(const char *text, enum effect form, GArray *numbers)
{
    bool prefixed = g_ascii_strncasecmp(text, "0x", 2) == 0;
    const char *digits = prefixed ? text + 2 : text;
    if (form == MASK)
        return mask_parse(digits, numbers);
    guint64 value;
    if (!g_ascii_string_to_unsigned(digits, prefixed ? 16 : 10, 0, MAX_NUMBER, &value, NULL))
        return false;
    unsigned number = (unsigned)value;
    g_array_append_val(numbers, number);
    return true;
}

static size_t tasks_served(const GArray *entries)
{
    return entries->len ? g_array_index(entries, struct entry, entries->len - 1).end : 0;
}

static bool entry_add(struct binding *binding, const char *text, enum effect form, GError **error)
{
    const char *star = strchrnul(text, '*');
    g_autofree char *value = g_strndup(text, (size_t)(star - text));
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(unsigned));
    guint64 repeats = 1;
    if (!numbers_parse(value, form, numbers) ||
        (*star && !g_ascii_string_to_unsigned(star + 1, 10, 1, MAX_REPEATS, &repeats, NULL)))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a %s, with an optional *COUNT", text,
                         form == MASK ? "hexadecimal mask other than 0" : "number");
    struct entry entry = { g_steal_pointer(&numbers), tasks_served(binding->entries) + repeats };
    g_array_append_val(binding->entries, entry);
    g_autofree char *before = binding->list;
    binding->list = before ? g_strconcat(before, ",", text, NULL) : g_strdup(text);
    return true;
}

static bool count_set(struct binding *binding, const char *text, GError **error)
{
    uint64_t count;
    if (!count_parse(text, 1, MAX_REPEATS, &count, error))
        return false;
    binding->count = (unsigned)count;
    return true;
}

static bool word_apply(struct binding *binding, const struct word *word, const char *text,
                       GError **error)
{
    if (word->effect == QUIET || word->effect == VERBOSE)
        binding->verbose = word->effect == VERBOSE;
    binding->prefer |= word->effect == PREFER;
    binding->help |= word->effect == HELP;
    if (word->type == BIND_DEFAULT)
        return true;
    binding->type = word->type;
    binding->name = word->name;
    g_clear_pointer(&binding->list, g_free);
    g_array_set_size(binding->entries, 0);
    if (word->effect == COUNT)
        return count_set(binding, strchr(text, ':') + 1, error);
    return word->effect == TYPE || entry_add(binding, strchr(text, ':') + 1, word->effect, error);
}

static struct binding *binding_parse(const char *text, unsigned option, GError **error)
{
    g_autoptr(Binding) binding = g_new0(struct binding, 1);
    binding->name = "";
    binding->entries = g_array_new(false, false, sizeof(struct entry));
    g_array_set_clear_func(binding->entries, entry_clear);

    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    enum effect last = TYPE;
    for (char **part = parts; *part; part++) {
        const struct word *word = word_find(*part, option);
        bool understood;
        if (word) {
            last = word->effect;
            understood = word_apply(binding, word, *part, error);
        } else if (last == MAP || last == MASK) {
            understood = entry_add(binding, *part, last, error);
        } else {
            understood = fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is not %s", *part,
                                   option == FOR_GPUS ? GPU_TYPES
                                                      : "a type of binding (\"help\" lists them)");
        }
        if (!understood) {
            if (option != FOR_GPUS) /* That is read as the option is, which names itself. */
                g_prefix_error(error, "--%s-bind: ", option == FOR_CPUS ? "cpu" : "mem");
            return NULL;
        }
    }
    return g_steal_pointer(&binding);
}

struct binding *cpu_binding_parse(const char *text, GError **error)
{
    return binding_parse(text, FOR_CPUS, error);
}

struct binding *memory_binding_parse(const char *text, GError **error)
{
    return binding_parse(text, FOR_MEMORY, error);
}

struct binding *gpu_binding_parse(const char *text, GError **error)
{
    return binding_parse(text, FOR_GPUS, error);
}

const GArray *binding_entry(const struct binding *binding, size_t local_rank)
{
    const struct entry *entry = &g_array_index(binding->entries, struct entry, 0);
    size_t place = local_rank % entry[binding->entries->len - 1].end;
    while (entry->end <= place)
        entry++;
    return entry->numbers;
}
