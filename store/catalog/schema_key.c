/* A relation's keys, between their stored form and what people read and type. */
#include <ctype.h>

#include "catalog/schema.h"

bool relation_key_cells(const struct relation *relation, struct bytes key, struct cell *cells,
                        struct key_room *room)
{
    if (relation->kind == KIND_LIVE)
        return true;
    struct unpack in = unpack_of(key);
    room->used = 0;
    for (size_t i = 0; i < relation->key_count; i++) {
        const struct column *column = relation->key[i];
        if (!key_take(&in, &column->type, &cells[column->slot], room))
            return false;
    }
    return true;
}

void relation_key_text(const struct relation *relation, struct bytes key, struct buf *out)
{
    struct unpack in = unpack_of(key);
    struct key_room key_room;
    key_room.used = 0;
    for (size_t i = 0; i < relation->key_count; i++) {
        const struct type *type = &relation->key[i]->type;
        struct cell cell;
        struct room rooms[2];
        dw_value value;
        buf_bytes(out, bytes_text(i ? ", " : ""));
        if (!key_take(&in, type, &cell, &key_room)) {
            buf_bytes(out, bytes_text("(unreadable)"));
            return;
        }
        value_of_cell(type, &cell, &value, &rooms[0]);
        if (value.type == DW_TEXT)
            json_write_string(out, value_text(&value, &rooms[1]));
        else
            buf_bytes(out, value_text(&value, &rooms[1]));
    }
}

static bool is_digest(enum mask mask, struct bytes text)
{
    if (text.size != (mask == MASK_MD5 ? 32 : 64))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!isxdigit(text.data[i]) || isupper(text.data[i]))
            return false;
    }
    return true;
}

/* Replaces a masked column's clear text with its digest in hex, kept in `room`. */
static bool to_digest(enum mask mask, struct masker *masker, struct bytes *text, struct room *room,
                      dw_error *why)
{
    if (mask == MASK_NONE || is_digest(mask, *text))
        return true;
    if (!masker || (mask == MASK_HMAC_SHA256 && !masker->keyed))
        return err_set(why, DW_USAGE, "it is masked; give its digest%s",
                       mask == MASK_MD5 ? "" : worded(", or give the mask key"));
    uint8_t digest[MASK_BYTES_MAX];
    size_t size = mask_digest(masker, mask, *text, digest);
    hex_print((char *)room->bytes, bytes_of(digest, size));
    *text = bytes_of(room->bytes, 2 * size);
    return true;
}

static bool add_typed(struct key *key, const struct column *column, struct bytes text,
                      const struct value_rules *rules, dw_error *why)
{
    struct room rooms[2];
    enum mask mask = column->live_mask ? column->live_mask : column->type.mask;
    if (!to_digest(mask, rules->masker, &text, &rooms[0], why))
        return false;
    /* People type a key as it is printed: masked, and in the warehouse's zone. */
    struct value_rules printed = *rules;
    struct type type = column->type;
    printed.masker = NULL;
    type.zone = NULL;
    struct json input = {.text = text, .span = 1, .type = JSON_STRING};
    struct cell cell;
    if (!value_parse(&type, &input, &printed, &cell, &rooms[1], why))
        return false;
    if (cell.state != CELL_VALUE)
        return err_set(why, DW_USAGE, "it has no value");
    return key_add(key, &type, &cell) ||
           err_set(why, DW_USAGE, "the key is over the limit of %d bytes", DW_KEY_BYTES_MAX);
}

static bool fail_count(const struct relation *relation, size_t count, dw_error *err)
{
    struct buf names = {.err = err};
    for (size_t i = 0; i < relation->key_count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", relation->key[i]->name);
    err_set(err, DW_USAGE, "the key of %s is (%s), but %zu %s given", relation->name,
            buf_string(&names), count, count == 1 ? "value was" : "values were");
    buf_free(&names);
    return false;
}

bool relation_key_parse(const struct relation *relation, const struct bytes *columns, size_t count,
                        const struct value_rules *rules, struct key *key, dw_error *err)
{
    return count == relation->key_count
               ? relation_prefix_parse(relation, columns, count, rules, key, err)
               : fail_count(relation, count, err);
}

bool relation_prefix_parse(const struct relation *relation, const struct bytes *columns,
                           size_t count, const struct value_rules *rules, struct key *key,
                           dw_error *err)
{
    key_clear(key);
    if (count > relation->key_count)
        return fail_count(relation, count, err);
    dw_error why;
    err_clear(&why);
    for (size_t i = 0; i < count; i++) {
        if (add_typed(key, relation->key[i], columns[i], rules, &why))
            continue;
        err_wrap(&why, "key column %s of %s", relation->key[i]->name, relation->name);
        if (why.code != DW_STORE)
            why.code = DW_USAGE;
        return err_copy(err, &why);
    }
    return true;
}
