/* content.c: a crash has one of three outcomes for a file. Plainly, all that is not synced is lost.
 * A `tear` keeps the changes in order up to some byte. A `scatter` keeps any of their sectors, so a
 * later write can survive an earlier one, and a file can have grown by zeros. */
#include "sim/disk/content.h"

#include "sim/faults.h"

#include <string.h>

enum {
    SECTOR = 512
};

typedef struct {
    rk__node node;
    uint64_t number; /* among the file's changes, from 1 */
    int64_t time;
    uint64_t offset; /* with no bytes, the size that the file is cut or extended to */
    size_t size;
    uint8_t bytes[];
} change;

/* Images */

static uint8_t *page_at(const rk__image *image, uint64_t offset) {
    return (uint8_t *)rk__table_value(&image->pages, offset / RK_SIM_PAGE + 1);
}

/* How many of `size` bytes from `offset` lie in one `unit`. */
static size_t within(uint64_t offset, size_t size, size_t unit) {
    return rk__min(size, unit - offset % unit);
}

static void write_image(rk__image *image, uint64_t offset, const uint8_t *bytes, size_t size) {
    for (size_t part; size > 0; offset += part, bytes += part, size -= part) {
        uint8_t *page = page_at(image, offset);
        if (!page) {
            page = rk__sim_alloc(RK_SIM_PAGE);
            RK_REQUIRE(rk__table_set(&image->pages, offset / RK_SIM_PAGE + 1, (uintptr_t)page));
        }
        part = within(offset, size, RK_SIM_PAGE);
        memcpy(page + offset % RK_SIM_PAGE, bytes, part);
        image->size = rk__max(image->size, offset + part);
    }
}

static void truncate_image(rk__image *image, uint64_t size) {
    uint64_t first_gone = (size + RK_SIM_PAGE - 1) / RK_SIM_PAGE;
    uint64_t old_end = (image->size + RK_SIM_PAGE - 1) / RK_SIM_PAGE;
    uint8_t *last = page_at(image, size);
    if (last)
        memset(last + size % RK_SIM_PAGE, 0, RK_SIM_PAGE - size % RK_SIM_PAGE);
    image->size = size;
    if (old_end <= first_gone + image->pages.count) {
        for (uint64_t page = first_gone; page < old_end; page++)
            free((void *)rk__table_pop(&image->pages, page + 1));
        return;
    }
    rk__table kept = {0}; /* the file is mostly holes */
    for (rk__entry *page = NULL; (page = rk__table_next(&image->pages, page));)
        if (page->key > first_gone)
            free((void *)page->value);
        else
            RK_REQUIRE(rk__table_set(&kept, page->key, page->value));
    rk__table_clear(&image->pages);
    image->pages = kept;
}

static void clear_image(rk__image *image) {
    truncate_image(image, 0);
    rk__table_clear(&image->pages);
}

/* Reading and changing */

size_t rk__content_read(const rk__content *content, uint64_t offset, uint8_t *bytes, size_t size) {
    size = offset < content->cached.size ? rk__min(size, content->cached.size - offset) : 0;
    for (size_t done = 0, part; done < size; done += part) {
        const uint8_t *page = page_at(&content->cached, offset + done);
        part = within(offset + done, size - done, RK_SIM_PAGE);
        if (page)
            memcpy(bytes + done, page + (offset + done) % RK_SIM_PAGE, part);
        else
            memset(bytes + done, 0, part);
    }
    return size;
}

size_t rk__content_fit(const rk__content *content, uint64_t offset, size_t size, uint64_t room) {
    size_t done = 0;
    while (done < size && (page_at(&content->cached, offset + done) || room-- > 0))
        done += within(offset + done, size - done, RK_SIM_PAGE);
    return done;
}

static change *oldest(const rk__content *content) {
    return content->unsynced.first ? RK_CONTAINER_OF(content->unsynced.first, change, node) : NULL;
}

static void drop_oldest(rk__content *content) {
    change *dropped = RK_CONTAINER_OF(rk__list_pop(&content->unsynced), change, node);
    content->dirty -= sizeof *dropped + dropped->size;
    free(dropped);
}

/* Stores up to `most` bytes of the oldest change, and drops it. */
static void store_oldest(rk__content *content, size_t most) {
    const change *stored = oldest(content);
    if (stored->size == 0)
        truncate_image(&content->stored, stored->offset);
    write_image(&content->stored, stored->offset, stored->bytes, rk__min(stored->size, most));
    drop_oldest(content);
}

static void write_back(rk__content *content) {
    while (oldest(content) && oldest(content)->time + RK_WRITE_BACK_NS <= rk__seeded_now())
        store_oldest(content, SIZE_MAX);
}

static change *add_change(rk__content *content, uint64_t offset, size_t size) {
    write_back(content);
    while (content->dirty > RK_DIRTY_LIMIT)
        store_oldest(content, SIZE_MAX);
    change *added = rk__sim_alloc(sizeof *added + size);
    content->dirty += sizeof *added + size;
    *added = (change){{0}, ++content->changes, rk__seeded_now(), offset, size};
    rk__list_append(&content->unsynced, &added->node);
    return added;
}

void rk__content_write(rk__content *content, uint64_t offset, const uint8_t *bytes, size_t size) {
    if (size > 0)
        memcpy(add_change(content, offset, size)->bytes, bytes, size);
    write_image(&content->cached, offset, bytes, size);
}

void rk__content_truncate(rk__content *content, uint64_t size) {
    if (size != content->cached.size)
        add_change(content, size, 0);
    truncate_image(&content->cached, size);
}

void rk__content_sync(rk__content *content, uint64_t changes, bool fails) {
    write_back(content);
    content->may_differ |= fails;
    while (oldest(content) && oldest(content)->number <= changes)
        if (fails)
            drop_oldest(content);
        else
            store_oldest(content, SIZE_MAX);
}

/* Crashing. In the count of a tear, a change of size is one byte. */

static uint64_t weight_of(const change *unsynced) {
    return rk__max(unsynced->size, 1);
}

static void tear(rk__content *content, uint64_t kept) {
    while (oldest(content) && kept > 0) {
        uint64_t weight = rk__min(weight_of(oldest(content)), kept);
        store_oldest(content, weight);
        kept -= weight;
    }
}

static void scatter(rk__content *content, uint64_t pattern) {
    for (const change *next; (next = oldest(content)); drop_oldest(content)) {
        uint64_t end = next->offset + next->size;
        if (rk__next_below(&pattern, 2) && (next->size == 0 || end > content->stored.size))
            truncate_image(&content->stored, end);
        for (size_t done = 0, part; done < next->size; done += part) {
            part = within(next->offset + done, next->size - done, SECTOR);
            if (rk__next_below(&pattern, 2))
                write_image(&content->stored, next->offset + done, next->bytes + done, part);
        }
    }
}

static void choose_survivors(rk__content *content, const rk__host *host) {
    uint64_t total = 0;
    for (const rk__node *node = content->unsynced.first; node; node = node->next)
        total += weight_of(RK_CONTAINER_OF((uintptr_t)node, change, node));
    rk__site *tears = rk__fault_site(RK_CHOICE_tear, host, NULL);
    uint64_t fate = rk__next_below(&tears->random, 5);
    uint64_t part = 1 + rk__next_below(&tears->random, total);
    uint64_t pattern = 1 + rk__next_below(&tears->random, 9999);
    uint64_t kept = rk__choose(tears, fate == 0 ? total : fate == 1 ? part : 0);
    pattern = rk__choose(rk__fault_site(RK_CHOICE_scatter, host, NULL), fate == 2 ? pattern : 0);
    if (pattern || (kept > 0 && kept < total))
        rk__host_note("tear", host, NULL, 0);
    tear(content, kept);
    if (pattern)
        scatter(content, pattern);
}

void rk__content_crash(rk__content *content, const rk__host *host) {
    write_back(content);
    if (!oldest(content) && !content->may_differ)
        return;
    if (oldest(content))
        choose_survivors(content, host);
    while (oldest(content))
        drop_oldest(content);
    clear_image(&content->cached);
    for (rk__entry *page = NULL; (page = rk__table_next(&content->stored.pages, page));)
        write_image(&content->cached, (page->key - 1) * RK_SIM_PAGE, (const uint8_t *)page->value,
                    RK_SIM_PAGE);
    content->cached.size = content->stored.size;
    content->may_differ = false;
}

void rk__content_free(rk__content *content) {
    while (oldest(content))
        drop_oldest(content);
    clear_image(&content->cached);
    clear_image(&content->stored);
}
