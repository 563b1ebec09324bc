#include "cmd/srun/elf_needs.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"

enum { MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 512, MAX_STRING_BYTES = 16384 };

typedef ElfW(Ehdr) ElfHeader;
typedef ElfW(Phdr) ElfSegment;
typedef ElfW(Dyn) ElfEntry;

struct image {
    int fd;
    size_t segment_count;
    ElfSegment segments[MAX_SEGMENTS];
    size_t entry_count;
    ElfEntry entries[MAX_DYNAMIC_ENTRIES];
};

/*
 * Uses pread(), since a mapped file that shrinks raises SIGBUS. Returns the number of items read.
 */
static size_t items_read(int fd, uint64_t offset, void *items, size_t size, size_t count)
{
    ssize_t got = pread(fd, items, size * count, (off_t)offset);
    return got < 0 ? 0 : (size_t)got / size;
}

static void segments_read(struct image *image)
{
    ElfHeader header;
    image->segment_count = 0;
    if (items_read(image->fd, 0, &header, sizeof(header), 1) == 1 &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_phentsize == sizeof(ElfSegment))
        image->segment_count = items_read(image->fd, header.e_phoff, image->segments,
                                          sizeof(ElfSegment), MIN(header.e_phnum, MAX_SEGMENTS));
}

static void entries_read(struct image *image)
{
    size_t count = 0;
    for (size_t i = 0; i < image->segment_count && count == 0; i++)
        if (image->segments[i].p_type == PT_DYNAMIC)
            count = items_read(image->fd, image->segments[i].p_offset, image->entries,
                               sizeof(ElfEntry), MAX_DYNAMIC_ENTRIES);
    image->entry_count = 0;
    while (image->entry_count < count && image->entries[image->entry_count].d_tag != DT_NULL)
        image->entry_count++;
}

/* Where in the file the string table starts, or 0. */
static uint64_t strings_find(const struct image *image)
{
    uint64_t address = 0;
    for (size_t i = 0; i < image->entry_count; i++)
        if (image->entries[i].d_tag == DT_STRTAB)
            address = image->entries[i].d_un.d_ptr;
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfSegment *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

static char *string_read(const struct image *image, uint64_t offset, size_t most)
{
    char text[MAX_STRING_BYTES];
    return g_strndup(text, items_read(image->fd, offset, text, 1, most));
}

struct elf_needs *elf_needs_read(const char *path)
{
    /* Opening a device or a pipe can have side effects. */
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct image image;
    image.fd = fd;
    segments_read(&image);
    entries_read(&image);
    uint64_t strings = strings_find(&image);
    if (!strings)
        return NULL;

    struct elf_needs *needs = g_new0(struct elf_needs, 1);
    needs->libraries = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < image.entry_count; i++) {
        const ElfEntry *entry = &image.entries[i];
        uint64_t offset = strings + entry->d_un.d_val;
        if (entry->d_tag == DT_NEEDED)
            g_ptr_array_add(needs->libraries, string_read(&image, offset, NAME_MAX));
        else if ((entry->d_tag == DT_RUNPATH || entry->d_tag == DT_RPATH) && !needs->search_path)
            needs->search_path = string_read(&image, offset, MAX_STRING_BYTES);
    }
    return needs;
}

void elf_needs_free(struct elf_needs *needs)
{
    g_ptr_array_unref(needs->libraries);
    g_free(needs->search_path);
    g_free(needs);
}
