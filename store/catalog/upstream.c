#include "catalog/upstream.h"

#include <stdio.h>
#include <strings.h>

#include "catalog/input.h"
#include "catalog/sides.h"
#include "dwsync.h"
#include "row/rows.h"

enum { UPSTREAMS_MAX = 100, NAME_BYTES_MAX = 57, SLOT_BYTES_MAX = 63 }; /* PostgreSQL's limit */
enum { REREAD_MINUTES = 60, REREAD_MINUTES_MAX = 366 * 24 * 60 };

#define DIGITS "0123456789"
#define SLOT_BYTES "abcdefghijklmnopqrstuvwxyz_" DIGITS

/* ---- URLs ---- */

/* What follows the "//" of a known scheme; else NULL. */
static const char *after_scheme(const char *url)
{
    static const char *const schemes[] = {"mysql://", "postgresql://", "postgres://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strncmp(url, schemes[i], strlen(schemes[i])) == 0)
            return url + strlen(schemes[i]);
    }
    return NULL;
}

/* A pasted password may hold any byte, so any colon before the last @ counts, unless that @ is in
 * the query of an address that is whole without it. */
static bool has_password_before_host(const char *rest)
{
    const char *colon = strchr(rest, ':'), *at = strrchr(rest, '@'), *query = strchr(rest, '?');
    if (!colon || !at || colon > at)
        return false;
    size_t digits = strspn(colon + 1, DIGITS);
    bool is_port = digits && colon[1 + digits] == '/';
    return !(query && query < at && (colon > query || is_port));
}

static bool has_password_in_query(const char *rest)
{
    for (const char *at = strchr(rest, '?'); at; at = strchr(at, '&')) {
        size_t size = strcspn(++at, "=&");
        if (memchr(at, '%', size) || (size >= 8 && strncasecmp(at + size - 8, "password", 8) == 0))
            return true;
    }
    return false;
}

static const char *url_fault(const char *url)
{
    const char *rest = after_scheme(url);
    if (!rest)
        return "the URL must start with mysql:// or postgresql://";
    if (has_password_before_host(rest) || has_password_in_query(rest))
        return "the URL has a password, which would be stored and shown: take it out, and put it "
               "in "
               "the environment variable DW_PASSWORD";
    return NULL;
}

dw_status dw_upstream_check_url(const char *url, dw_error *err)
{
    err_clear(err);
    if (url_fault(url))
        err_set(err, DW_USAGE, "%s", url_fault(url));
    return err->code;
}

/* ---- The definition ---- */

static const char *keep_word(struct schema *schema, const struct node *node, const char *word,
                             const char *allowed, const char *described, size_t most)
{
    if (word && (!*word || word[strspn(word, allowed)] || strlen(word) > most))
        node_fail(node, "must be 1 to %zu %s, digits or _", most, described);
    return word ? arena_string(&schema->arena, bytes_text(word)) : NULL;
}

static void define_url(struct schema *schema, const struct node *node, struct upstream *upstream)
{
    const char *url = node_text(node);
    if (!url || (url_fault(url) && !node_fail(node, "%s", url_fault(url))))
        return;
    const char *path = after_scheme(url);
    path += strcspn(path, "/?");
    path += *path == '/';
    upstream->url = arena_string(&schema->arena, bytes_text(url));
    upstream->database = arena_string(&schema->arena, bytes_of(path, strcspn(path, "?")));
}

static uint32_t define_minutes(const struct node *node)
{
    if (!node->json)
        return REREAD_MINUTES;
    int minutes = cJSON_IsNumber(node->json) ? node->json->valueint : -1;
    if (minutes < 0 || minutes > REREAD_MINUTES_MAX || node->json->valuedouble > minutes)
        node_fail(node, "must be a whole number from 0 to %d", REREAD_MINUTES_MAX);
    return (uint32_t)minutes;
}

static void define_upstream(struct schema *schema, const struct node *node,
                            struct upstream *upstream)
{
    if (!node_options(node, WORDS("url", "password_env", "slot", "reread_minutes")))
        return;
    struct node url = node_member(node, "url"), variable = node_member(node, "password_env");
    struct node slot = node_member(node, "slot"), minutes = node_member(node, "reread_minutes");
    char own_slot[SLOT_BYTES_MAX + 1];
    snprintf(own_slot, sizeof own_slot, "dwctl_%s", node->name);
    upstream->name =
        keep_word(schema, node, node->name, SLOT_BYTES, "lower-case letters", NAME_BYTES_MAX);
    define_url(schema, &url, upstream);
    upstream->password_env =
        keep_word(schema, &variable, variable.json ? node_text(&variable) : NULL,
                  SLOT_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "letters", DW_NAME_BYTES_MAX);
    upstream->slot = keep_word(schema, &slot, slot.json ? node_text(&slot) : own_slot, SLOT_BYTES,
                               "lower-case letters", SLOT_BYTES_MAX);
    upstream->reread_minutes = define_minutes(&minutes);
}

void define_upstreams(struct schema *schema, const struct node *upstreams)
{
    if (!upstreams->json || !node_map(upstreams, UPSTREAMS_MAX, "upstreams"))
        return;
    schema->upstreams =
        arena_alloc(&schema->arena, node_size(upstreams) + 1, sizeof(struct upstream));
    NODE_EACH (node, upstreams) {
        if (upstream_find(schema, node.name))
            node_fail(&node, "the name \"%s\" is used twice", node.name);
        define_upstream(schema, &node, &schema->upstreams[schema->upstream_count++]);
    }
}

const struct upstream *upstream_find(const struct schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->upstream_count; i++) {
        if (strcmp(schema->upstreams[i].name, name) == 0)
            return &schema->upstreams[i];
    }
    return NULL;
}

/* ---- What is remembered ---- */

const char *upstream_input(const char *name, const char *note, struct input_name *room)
{
    snprintf(room->text, sizeof room->text, "upstream:%s%s%s", name, note ? "/" : "",
             note ? note : "");
    return room->text;
}

void upstream_note_put(const struct txn *txn, const char *name, const char *note, const char *text)
{
    struct input_name room;
    bool is_position = strcmp(note, "position") == 0;
    input_fact_put(txn, upstream_input(name, is_position ? NULL : note, &room),
                   is_position ? INPUT_POSITION : INPUT_NOTE, bytes_text(text ? text : ""));
}

void upstream_notes_list(const struct txn *txn, const char *name, struct list *list)
{
    struct bytes position = input_fact_get(txn, UPSTREAM_INPUT(name), INPUT_POSITION);
    if (position.size) {
        list_text(list, "position");
        list_bytes(list, position);
    }
    struct input_name room;
    struct bytes prefix = bytes_text(upstream_input(name, "", &room));
    struct kv_cursor *cursor = kv_cursor(kv_side(txn->kv, SIDE_INPUTS, NULL));
    struct kv_entry entry;
    for (bool found = kv_seek(cursor, prefix, &entry); found && bytes_start(entry.key, prefix);
         found = kv_next(cursor, &entry)) {
        if (entry.key.size < prefix.size + 2 || entry.key.data[entry.key.size - 1] != INPUT_NOTE)
            continue;
        list_bytes(list, bytes_of(entry.key.data + prefix.size, entry.key.size - prefix.size - 2));
        list_bytes(list, entry.value);
    }
    kv_cursor_close(cursor);
}

bool upstream_owns(const struct txn *txn, const char *name)
{
    struct input_name room;
    return input_fact_get(txn, upstream_input(name, "owned", &room), INPUT_NOTE).size;
}

void upstream_forget(const struct txn *txn, const char *name)
{
    struct input_name room;
    struct bytes input = bytes_text(upstream_input(name, NULL, &room));
    struct kv_cursor *cursor = kv_cursor(kv_side(txn->kv, SIDE_INPUTS, NULL));
    struct kv_entry entry;
    for (bool found = kv_seek(cursor, input, &entry); found && bytes_start(entry.key, input);
         found = kv_next(cursor, &entry)) {
        if (entry.key.size > input.size && strchr("/", entry.key.data[input.size])) /* or a NUL */
            kv_cursor_delete(cursor);
    }
    kv_cursor_close(cursor);
}

struct upstream_times upstream_times_get(const struct txn *txn, const char *name)
{
    struct unpack in = unpack_of(input_fact_get(txn, UPSTREAM_INPUT(name), INPUT_TIMES));
    dw_instant last = (dw_instant)take_varint(&in);
    return (struct upstream_times){last, (dw_instant)take_varint(&in)};
}

void upstream_times_put(const struct txn *txn, const char *name, struct upstream_times times)
{
    uint8_t room[2 * VARINT_BYTES_MAX];
    uint8_t *end = put_varint(put_varint(room, (uint64_t)times.last), (uint64_t)times.current);
    input_fact_put(txn, UPSTREAM_INPUT(name), INPUT_TIMES, bytes_of(room, (size_t)(end - room)));
}
