/* The formats of change events. To add one: a file with its `read`, and a line in reader.c. */
#ifndef READ_FORMAT_H
#define READ_FORMAT_H

#include "event/event.h"
#include "row/value.h"

/* One line on its way to being events. */
struct decoding {
    struct event event;  /* zeroed before `read` */
    const char *problem; /* static; why the event is rejected */
    struct buf scratch;  /* for values that are rewritten; empty before `read` */

    /* Set while the line has more events: makes the next one, from what the format left here. */
    void (*next)(struct decoding *decoding);
    const struct json *rows, *row, *olds, *old;
};

/* Each returns whether the object is in its format, and leaves `decoding` alone if it is not. */
bool maxwell_read(struct decoding *decoding, struct json *root);
bool debezium_read(struct decoding *decoding, struct json *root);
bool canal_read(struct decoding *decoding, struct json *root);
bool exported_read(struct decoding *decoding, struct json *root);

/* Rewrites the values of `row`, the member of the payload that has that name, as Debezium's
 * `schema` explains them; `schema` may be NULL. */
void debezium_explain(struct decoding *decoding, const struct json *schema, struct json *row);

#define NAME(text)                                                                                 \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

/* Finds several members in one pass. `found` is zeroed; a null stays NULL. Unrolled over a constant
 * table, each comparison is one or two instructions. */
static inline __attribute__((always_inline)) void
pick_members(struct json *object, const struct bytes *names, size_t count, struct json **found)
{
    JSON_EACH (member, object) {
#pragma GCC unroll 16
        for (size_t i = 0; i < count; i++) {
            if (member->name.size == names[i].size &&
                memcmp(member->name.data, names[i].data, names[i].size) == 0) {
                found[i] = member->type == JSON_NULL ? NULL : member;
                break;
            }
        }
    }
}

/* These accept NULL. */
static inline bool node_is(const struct json *node, enum json_type type)
{
    return node && node->type == type;
}

static inline bool node_true(const struct json *node)
{
    return node && bytes_are(node->text, "true");
}

static inline bool node_count(const struct json *node, uint64_t *count)
{
    int64_t value;
    if (!node || !int_of_text(node->text, &value) || value < 0)
        return false;
    *count = (uint64_t)value;
    return true;
}

/* Sets the problem, unless there is one. Returns true: the line was of the format. */
static inline bool reject(struct decoding *decoding, const char *problem)
{
    if (!decoding->problem)
        decoding->problem = problem;
    return true;
}

/* Each sets a part of the event, or rejects it. `unit` is in microseconds. */
void event_names(struct decoding *decoding, const struct json *database, const struct json *table);
void event_time(struct decoding *decoding, const struct json *count, int64_t unit,
                const char *problem);

/* Sets the event's file and log from a binlog's name, such as `mysql-bin.000003`, and its server's
 * id, which may be NULL. False if the name does not end in a number. */
bool event_binlog(struct event *event, struct bytes name, const struct json *server_id);

#endif
