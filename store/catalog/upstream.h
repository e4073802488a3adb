/* Upstreams: the databases that the definition names, and what the store remembers of each. That is
 * all in `#inputs`: its position, trouble and times under the input "upstream:NAME", and each note
 * under "upstream:NAME/NOTE". */
#ifndef CATALOG_UPSTREAM_H
#define CATALOG_UPSTREAM_H

#include "catalog/document.h"
#include "catalog/store.h"

struct list;

struct upstream {
    const char *name;
    const char *url;
    const char *database;     /* as the URL's path has it */
    const char *password_env; /* NULL for the default */
    const char *slot;
    uint32_t reread_minutes;
};

/* Compiles the definition's "upstreams" into the schema. */
void define_upstreams(struct schema *schema, const struct node *upstreams);

const struct upstream *upstream_find(const struct schema *schema, const char *name);

/* The name of its input. It lives to the end of the block. */
#define UPSTREAM_INPUT(name) upstream_input(name, NULL, &(struct input_name){""})
struct input_name {
    char text[DW_KEY_BYTES_MAX];
};
const char *upstream_input(const char *name, const char *note, struct input_name *room);

/* See dw_sync_notes. A NULL `text` removes the note. */
void upstream_notes_list(const struct txn *txn, const char *name, struct list *list);
void upstream_note_put(const struct txn *txn, const char *name, const char *note, const char *text);

/* Whether the store has made something on the server that it has not dropped. */
bool upstream_owns(const struct txn *txn, const char *name);

/* Removes all that is remembered of it. */
void upstream_forget(const struct txn *txn, const char *name);

struct upstream_times {
    dw_instant last;    /* that its newest event took */
    dw_instant current; /* see dw_sync_save; 0 if it was never read */
};

struct upstream_times upstream_times_get(const struct txn *txn, const char *name);
void upstream_times_put(const struct txn *txn, const char *name, struct upstream_times times);

#endif
