/* Emptying partitions, however many. A write transaction must keep the handle of each part that it
 * writes, so it can empty only some thousands itself. It *discards* the rest: it takes them out of
 * the directory and names them in `#discarded`, and their sub-databases are emptied by further
 * transactions that follow its commit.
 *
 * 1. A discarded part is empty to everything outside kv/, from that commit on.
 * 2. A part is in the directory or in `#discarded`, never in both: its first write empties it.
 * 3. What a killed process leaves in `#discarded` is emptied after the next commit of any other. */
#include <assert.h>
#include <stdio.h>

#include "base/day.h"
#include "kv/internal.h"

/* LMDB's search for a handle takes about as long as writing a part does at this many. */
enum { CROWDED_PARTS = 2048 };

bool kv_crowded(const struct kv_txn *txn)
{
    return txn->written_parts >= CROWDED_PARTS;
}

bool kv_check_reach(uint64_t partitions, const char *advice, dw_error *err)
{
    static_assert(KV_COMMIT_PARTITIONS_MAX == 131072, "the message names it");
    return partitions <= KV_COMMIT_PARTITIONS_MAX ||
           err_store(err, DW_CAUSE_NONE, "one commit cannot write more than 131,072 partitions: %s",
                     advice);
}

bool discard_has(struct kv_txn *txn, const char *name)
{
    struct bytes value;
    return kv_get(kv_part(txn, KV_DISCARDED), bytes_text(name), &value);
}

bool discard_pending(struct kv_txn *txn)
{
    return kv_count(kv_part(txn, KV_DISCARDED)) > 0;
}

void discard_finish(struct kv_part *part)
{
    struct kv_txn *txn = part->txn;
    assert(part->discarded && part->written && part->handle);
    kv_ok(txn->kv, mdb_drop(txn->view->mdb, part->handle->dbi, 0), "write", txn->err);
    kv_delete(kv_part(txn, KV_DISCARDED), bytes_text(part->named.name));
    part->discarded = false;
}

void discard_finish_some(struct kv_txn *txn)
{
    struct kv_part *list = kv_part(txn, KV_DISCARDED);
    for (struct kv_entry entry; !kv_crowded(txn) && kv_last(list, &entry);) {
        char name[KV_NAME_BYTES_MAX];
        snprintf(name, sizeof name, "%.*s", BYTES_ARGS(entry.key));
        struct kv_part *part = kv_part(txn, name);
        if (part->discarded)
            part_begin_writing(part);
        else
            kv_damaged(list, "it names a part that was not discarded");
    }
}

static void empty_partition(struct kv_txn *txn, const char *family, dw_day day)
{
    char name[KV_NAME_BYTES_MAX];
    snprintf(name, sizeof name, "%s/%s", family, DAY_TEXT(day));
    if (!kv_crowded(txn) || part_known(txn, name)) {
        kv_empty(kv_part(txn, name));
        return;
    }
    directory_set(txn, name, 0, 0);
    kv_put(kv_part(txn, KV_DISCARDED), bytes_text(name), bytes_text(""));
}

uint64_t kv_empty_days(struct kv_txn *txn, const char *family, dw_day through)
{
    uint64_t before = kv_total(txn, family).rows;
    for (dw_day day = DW_DAY_NONE; (day = kv_first_day(txn, family, day + 1)) && day <= through;)
        empty_partition(txn, family, day);
    return before - kv_total(txn, family).rows;
}

void kv_empty_family(struct kv_txn *txn, const char *family)
{
    kv_empty_days(txn, family, DW_DAY_OPEN);
    char name[KV_NAME_BYTES_MAX] = "#";
    uint64_t rows = 0;
    while (kv_next_part(txn, name, &rows) && name[0] == '#') {
        const char *owner = strchr(name, '/');
        if (owner && strcmp(owner + 1, family) == 0)
            kv_empty(kv_part(txn, name));
    }
}
