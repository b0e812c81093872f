#include "viewer/view/page.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <resolv.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/leftovers.h"
#include "trace/base/order.h"
#include "trace/diagnosis/words.h"
#include "viewer/cli/cli.h"
#include "viewer/cli/output.h"
#include "viewer/web/page_start.h"

/* Upper bounds of the markup around a block, and of that at the ends of the page. */
enum { BLOCK_MARKUP = 80, PAGE_MARKUP = 2048 };

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define TILE_NAMES HEX4 HEX4 HEX4 HEX4 "-[0-9]*.js"

struct page_layout {
    size_t embedded; /* the first tiles */
    char *folder;    /* for the others; NULL if the page is no file */
    char prefix[18];
};

static uint64_t block_size(const byte_array *block)
{
    return (block->count + 2) / 3 * 4 + BLOCK_MARKUP;
}

static void put_base64(const uint8_t *data, size_t size, FILE *stream)
{
    enum { PIECE = 3 * 4096 };
    char text[PIECE / 3 * 4 + 1];
    for (size_t at = 0; at < size; at += PIECE) {
        int length = b64_ntop(data + at, earlier(size - at, PIECE), text, sizeof text);
        fwrite(text, 1, length, stream);
    }
}

static void put_block(const char *id, const byte_array *block, FILE *stream)
{
    fprintf(stream, "<script type=\"application/octet-stream\" id=\"%s\">", id);
    put_base64(block->items, block->count, stream);
    fputs("</script>\n", stream);
}

static trace_status choose_layout(const struct page *page, struct page_layout *layout)
{
    const tile_tree *tree = &page->tree;
    uint64_t size =
        page_start_size + PAGE_MARKUP + block_size(&page->meta) + block_size(&page->report);
    uint64_t hash = hash_bytes(0, page->meta.items, page->meta.count);
    for (size_t i = 0; i < tree->count; i++) {
        size += block_size(&tree->items[i].packed);
        if (i == 0 && size > page->max_size)
            return trace_fail("the page needs at least %.1f MB for this trace: raise --max-size, "
                              "or choose a window with --from and --to",
                              size * 1e-6 + 0.05);
        layout->embedded += size <= page->max_size;
        hash = hash_bytes(hash, tree->items[i].packed.items, tree->items[i].packed.count);
    }
    /* Part of a level would only make the page slower to open. */
    for (size_t first = 0, end = 1; layout->embedded < tree->count;) {
        size_t next = end;
        for (; first < end; first++)
            next += tree->items[first].children;
        if (next > layout->embedded) {
            layout->embedded = end;
            break;
        }
        end = next;
    }
    snprintf(layout->prefix, sizeof layout->prefix, "%016" PRIx64 "-", hash);
    struct destination destination;
    destination_resolve(page->path, &destination);
    if (!destination.is_file)
        return TRACE_OK;
    size_t length = path_stem(page->path, strlen(page->path), ".gz");
    length = path_stem(page->path, length, ".html");
    if (asprintf(&layout->folder, "%.*s.tiles", (int)length, page->path) >= 0)
        return TRACE_OK;
    layout->folder = NULL;
    return trace_no_memory();
}

static trace_status write_tile(const struct page_layout *layout, size_t index,
                               const byte_array *block, struct output *output)
{
    char *path;
    if (asprintf(&path, "%s/%s%zu.js", layout->folder, layout->prefix, index) < 0)
        return trace_no_memory();
    trace_status status = output_open(output, path);
    free(path);
    TRACE_TRY(status);
    fputs("document.currentScript.dataset.block = \"", output->stream);
    put_base64(block->items, block->count, output->stream);
    fputs("\";\n", output->stream);
    return output_finish(output);
}

/* Removes the tiles of earlier pages of this name, and the folder if that leaves it empty. */
static void remove_stale_tiles(const struct page_layout *layout, bool keep_own)
{
    staging_clear_abandoned(layout->folder);
    DIR *folder = opendir(layout->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        bool own = strncmp(entry->d_name, layout->prefix, strlen(layout->prefix)) == 0 &&
                   strtoull(entry->d_name + strlen(layout->prefix), NULL, 10) >= layout->embedded;
        if (fnmatch(TILE_NAMES, entry->d_name, 0) == 0 && !(own && keep_own))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    rmdir(layout->folder);
}

static void put_page(const struct page *page, const struct page_layout *layout, FILE *stream)
{
    const char *folder = layout->folder ? basename(layout->folder) : "";
    fwrite(page_start, 1, page_start_size, stream);
    fprintf(stream, "<data id=\"tiles\" value=\"%zu\" data-prefix=\"%s\" data-folder=\"",
            layout->embedded, layout->prefix);
    for (const char *at = folder; *at; at++)
        fprintf(stream, "%%%02x", (unsigned char)*at);
    fputs("\"></data>\n", stream);
    put_block("meta", &page->meta, stream);
    put_block("report", &page->report, stream);
    for (size_t i = 0; i < layout->embedded; i++)
        put_block(words_format("tile-%zu", i).text, &page->tree.items[i].packed, stream);
    fputs("</body>\n</html>\n", stream);
}

/* All files are written under temporary names, and the page gets its own last. */
static trace_status write_files(const struct page *page, const struct page_layout *layout)
{
    size_t count = layout->folder ? page->tree.count - layout->embedded : 0;
    struct output *outputs;
    TRACE_TRY(allocate_items(outputs, 1 + count));
    trace_status status = output_open(&outputs[0], page->path);
    if (status == TRACE_OK) {
        put_page(page, layout, outputs[0].stream);
        status = output_finish(&outputs[0]);
    }
    bool made = status == TRACE_OK && count && leftovers_make_folder(layout->folder) == 0;
    if (status == TRACE_OK && count && !made && errno != EEXIST)
        status = trace_fail("cannot make %s: %s", layout->folder, strerror(errno));
    for (size_t i = 0; i < count && status == TRACE_OK; i++) {
        size_t index = layout->embedded + i;
        status = write_tile(layout, index, &page->tree.items[index].packed, &outputs[i + 1]);
    }
    status = output_close_all(outputs, 1 + count, status);
    if (layout->folder && (status == TRACE_OK || made))
        remove_stale_tiles(layout, status == TRACE_OK);
    free(outputs);
    return status;
}

trace_status page_write(const struct page *page)
{
    struct page_layout layout = {0};
    trace_status status = choose_layout(page, &layout);
    if (status == TRACE_OK)
        status = write_files(page, &layout);
    if (status == TRACE_OK && layout.embedded < page->tree.count) {
        if (layout.folder)
            cli_note("the finest detail is in %s: keep that folder beside the page", layout.folder);
        else
            cli_note("the finest detail is left out: write to a file, or raise --max-size");
    }
    free(layout.folder);
    return status;
}
