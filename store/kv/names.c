/* The hash table behind a view's handles and a transaction's parts. */
#include <stdlib.h>

#include "kv/internal.h"

struct named *names_find(const struct names *names, const char *name, uint64_t hash)
{
    struct named *item = names->count ? names->buckets[hash & (names->bucket_count - 1)] : NULL;
    while (item && (item->hash != hash || strcmp(item->name, name) != 0))
        item = item->next;
    return item;
}

static void link_item(struct names *names, struct named *item)
{
    struct named **bucket = &names->buckets[item->hash & (names->bucket_count - 1)];
    item->next = *bucket;
    *bucket = item;
}

static bool grow(struct names *names)
{
    struct names grown = {.bucket_count = names->count ? 4 * names->bucket_count : 32,
                          .count = names->count};
    grown.buckets = calloc(grown.bucket_count, sizeof(struct named *));
    if (!grown.buckets)
        return false;
    for (size_t i = 0; i < names->bucket_count; i++) {
        for (struct named *item = names->buckets[i], *next; item; item = next) {
            next = item->next;
            link_item(&grown, item);
        }
    }
    free(names->buckets);
    *names = grown;
    return true;
}

struct named *names_add(struct names *names, const char *name, uint64_t hash, size_t size)
{
    if (names->count == names->bucket_count && !grow(names))
        return NULL;
    struct named *item = calloc(1, size);
    if (!item)
        return NULL;
    item->hash = hash;
    memcpy(item->name, name, strnlen(name, sizeof item->name - 1));
    link_item(names, item);
    names->count++;
    return item;
}

void names_delete(struct names *names, struct named *item)
{
    struct named **link = &names->buckets[item->hash & (names->bucket_count - 1)];
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    names->count--;
    free(item);
}

void names_remove(struct names *names, bool (*release)(struct named *item))
{
    for (size_t i = 0; i < names->bucket_count; i++) {
        for (struct named **link = &names->buckets[i], *item; (item = *link);) {
            if (release(item)) {
                *link = item->next;
                names->count--;
                free(item);
            } else {
                link = &item->next;
            }
        }
    }
    if (names->count == 0) {
        free(names->buckets);
        *names = (struct names){0};
    }
}
