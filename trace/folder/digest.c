/* The part of digest.h that stores and loads one: its texts, and then a tail of a fixed size. */
#include "trace/folder/digest.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "trace/base/files.h"
#include "trace/base/order.h"
#include "trace/folder/pack.h"

#define DIGEST_MAGIC "mpitdgst"

struct digest_tail {
    struct digest_figures figures;
    uint64_t run, pack_size;
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* CRC-32 of the texts and of the above */
};

static uint32_t checksum_of(const char *texts, const struct digest_tail *tail)
{
    return crc32(crc32(0, (const void *)texts, tail->figures.text_size), (const void *)tail,
                 offsetof(struct digest_tail, checksum));
}

trace_status digest_encode(const struct digest *digest, uint64_t run, uint64_t pack_size,
                           byte_array *bytes)
{
    struct digest_tail tail = {digest->figures, run, pack_size, .version = DIGEST_VERSION};
    memcpy(tail.magic, DIGEST_MAGIC, sizeof tail.magic);
    tail.checksum = checksum_of(digest->texts, &tail);
    TRACE_TRY(bytes_append(bytes, digest->texts, digest->figures.text_size));
    return bytes_append(bytes, &tail, sizeof tail);
}

static bool load(struct opened_file file, uint64_t run, struct digest *digest)
{
    struct digest_tail tail;
    if (file.size < sizeof tail ||
        file_read_at(file.descriptor, &tail, sizeof tail, file.size - sizeof tail) != sizeof tail)
        return false;
    uint32_t size = tail.figures.text_size;
    digest->figures = tail.figures;
    return memcmp(tail.magic, DIGEST_MAGIC, sizeof tail.magic) == 0 &&
           tail.version == DIGEST_VERSION && tail.run == run && size <= sizeof digest->texts &&
           tail.pack_size + size + sizeof tail == file.size &&
           file_read_at(file.descriptor, digest->texts, size, tail.pack_size) == size &&
           tail.checksum == checksum_of(digest->texts, &tail);
}

/* Any user can put a file into a store. */
static bool makes_sense(const struct digest *digest)
{
    const struct digest_figures *figures = &digest->figures;
    size_t ends = 0;
    for (size_t i = 0; i < figures->text_size; i++)
        ends += digest->texts[i] == '\0';
    return ends == DIGEST_TEXTS && figures->nodes && figures->nodes <= figures->ranks &&
           figures->ranks <= JOURNAL_MAX_RANKS && figures->ranks <= figures->cores &&
           figures->cores <= earlier(figures->ranks * later(figures->threads, 1), UINT32_MAX) &&
           figures->run && figures->useful <= (unsigned __int128)figures->run * figures->cores;
}

bool digest_read(const char *pack, struct digest *digest)
{
    struct opened_file file;
    struct pack_origin origin;
    if (!pack_identify(pack, &origin) || file_open_regular(pack, &file) != TRACE_OK)
        return false;
    bool is_loaded = load(file, origin.run, digest);
    close(file.descriptor);
    return is_loaded && makes_sense(digest);
}

const char *digest_text(const struct digest *digest, enum digest_text which)
{
    const char *text = digest->texts;
    while (which--)
        text += strlen(text) + 1;
    return *text ? text : NULL;
}
