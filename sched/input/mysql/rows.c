/* An image is a bitmap of NULLs, with a bit for each column that it has, and then the other values.
 * An insert has an after image, a delete a before image, and an update both. */
#include "input/mysql/rows.h"

#include "input/mysql/json.h"
#include "log.h"

#include <stdlib.h>

enum side { BEFORE, AFTER };
enum form { FORM_ABSENT, FORM_NULL, FORM_WHOLE, FORM_EDITS };

struct logged_value {
    enum form form;
    struct span bytes;
    struct buffer room[2];
};

void row_room_free(struct row_room *room)
{
    for (enum side side = BEFORE; side <= AFTER; side++) {
        for (size_t i = 0; i < room->width; i++) {
            buffer_free(&room->logged[side][i].room[0]);
            buffer_free(&room->logged[side][i].room[1]);
        }
        free(room->logged[side]);
        free(room->values[side]);
        free(room->absent[side]);
    }
    *room = (struct row_room){0};
}

static bool make_room(struct row_room *room, size_t width)
{
    if (width <= room->width)
        return true;
    row_room_free(room);
    for (enum side side = BEFORE; side <= AFTER; side++) {
        if (!(room->logged[side] = calloc(width, sizeof *room->logged[side])) ||
            !(room->values[side] = calloc(width, sizeof *room->values[side])) ||
            !(room->absent[side] = calloc(width, sizeof *room->absent[side])))
            return false;
    }
    room->width = width;
    return true;
}

static size_t count_bits(struct span bitmap, size_t count)
{
    size_t set = 0;
    for (size_t i = 0; i < count; i++)
        set += bit_at(bitmap, i);
    return set;
}

/* Before the after image of a partial update: a bit for each JSON column that holds edits. */
static struct span take_edit_bits(struct cursor *in, const struct layout *layout)
{
    enum { PARTIAL_JSON = 1 };
    size_t documents = 0;
    for (size_t i = 0; i < layout->column_count; i++)
        documents += layout->columns[i].type == LOG_JSON;
    return take(in, take_packed(in) & PARTIAL_JSON ? (documents + 7) / 8 : 0);
}

struct image_shape {
    struct span present;
    size_t null_bytes;
    bool may_have_edits;
};

static void cut_image(struct cursor *in, const struct layout *layout,
                      const struct image_shape *shape, struct logged_value *logged)
{
    struct span edit_bits = shape->may_have_edits ? take_edit_bits(in, layout) : span_of(NULL, 0);
    struct span nulls = take(in, shape->null_bytes);
    for (size_t i = 0, present = 0, documents = 0; i < layout->column_count; i++) {
        const struct column *column = &layout->columns[i];
        bool edits = column->type == LOG_JSON && bit_at(edit_bits, documents++);
        if (!bit_at(shape->present, i)) {
            logged[i].form = FORM_ABSENT;
        } else if (bit_at(nulls, present++)) {
            logged[i].form = FORM_NULL;
        } else {
            logged[i].form = edits ? FORM_EDITS : FORM_WHOLE;
            logged[i].bytes = column_take(column, in);
        }
    }
}

static enum decoded apply_edits(const struct logged_value *old, struct logged_value *edits,
                                dw_value *value, dw_error *err)
{
    edits->room->size = 0;
    bool known =
        old->form == FORM_WHOLE && json_print(old->bytes, edits->bytes, false, edits->room);
    if (edits->room->failed) {
        fail_memory(err);
        return DECODED_FAILED;
    }
    struct span text = buffer_span(edits->room);
    *value = (dw_value){.type = DW_TEXT, .text = (const char *)text.data, .size = text.size};
    return known ? DECODED : DECODED_UNKNOWN;
}

/* In an update's after image, what is left out or has the same bytes keeps its old value. */
static bool is_unchanged(const struct logged_value *old, const struct logged_value *logged)
{
    return logged->form == FORM_ABSENT || (logged->form == FORM_WHOLE && old->form == FORM_WHOLE &&
                                           span_equal(old->bytes, logged->bytes));
}

static enum decoded decode_image(const struct layout *layout, struct row_room *room, enum side side,
                                 bool has_before, struct image *image, dw_error *err)
{
    dw_value *values = room->values[side];
    bool *absent = room->absent[side], lacks_any = false;
    enum decoded decoded = DECODED;
    for (size_t i = 0; decoded == DECODED && i < layout->table->column_count; i++) {
        struct logged_value *logged = &room->logged[side][i], *old = &room->logged[BEFORE][i];
        absent[i] = logged->form == FORM_ABSENT;
        if (has_before && is_unchanged(old, logged)) {
            values[i] = room->values[BEFORE][i];
            absent[i] = room->absent[BEFORE][i];
        } else if (logged->form == FORM_WHOLE) {
            decoded =
                column_decode(&layout->columns[i], logged->bytes, logged->room, &values[i], err);
        } else if (logged->form == FORM_EDITS) {
            decoded = apply_edits(old, logged, &values[i], err);
        } else {
            values[i] = (dw_value){.type = DW_NULL};
        }
        lacks_any |= absent[i];
    }
    *image = (struct image){values, lacks_any ? absent : NULL};
    return decoded;
}

/* A system-versioned table also logs its history: the rows that end before the last TIMESTAMP. So a
 * delete is logged as an update that ends the row. */
static bool is_current(const struct layout *layout, const struct logged_value *logged)
{
    const struct logged_value *end = &logged[layout->row_end];
    return !layout->row_end || end->form != FORM_WHOLE ||
           big_endian(span_of(end->bytes.data, 4)) >= INT32_MAX;
}

static enum decoded deliver_row(enum change logged, const struct layout *layout,
                                struct row_room *room, struct sink *sink, dw_error *err)
{
    bool has_before = logged != CHANGE_INSERT && is_current(layout, room->logged[BEFORE]);
    bool has_after = logged != CHANGE_DELETE && is_current(layout, room->logged[AFTER]);
    struct image before, after;
    enum decoded decoded = DECODED;
    if (has_before)
        decoded = decode_image(layout, room, BEFORE, false, &before, err);
    if (has_after && decoded == DECODED)
        decoded = decode_image(layout, room, AFTER, has_before, &after, err);
    if (decoded != DECODED || (!has_before && !has_after))
        return decoded;
    enum change change = !has_before ? CHANGE_INSERT : has_after ? CHANGE_UPDATE : CHANGE_DELETE;
    return sink->change(sink, layout->table, change, has_before ? &before : NULL,
                        has_after ? &after : NULL)
               ? DECODED
               : DECODED_FAILED;
}

enum decoded rows_deliver(const struct rows_event *event, const struct layout *layout,
                          struct row_room *room, struct sink *sink, dw_error *err)
{
    if (event->column_count != layout->column_count)
        return DECODED_MALFORMED;
    if (!make_room(room, layout->column_count)) {
        fail_memory(err);
        return DECODED_FAILED;
    }
    struct image_shape shapes[2];
    for (enum side side = BEFORE; side <= AFTER; side++) {
        size_t present = count_bits(event->present[side], layout->column_count);
        shapes[side] = (struct image_shape){event->present[side], (present + 7) / 8,
                                            side == AFTER && event->partial_json};
    }
    /* A minimal image of a row that has only defaults has no bytes at all. */
    enum decoded worst = event->rows.size ? DECODED : DECODED_UNKNOWN;
    for (struct cursor in = cursor_of(event->rows); in.left && worst <= DECODED_UNKNOWN;) {
        size_t left = in.left;
        if (event->change != CHANGE_INSERT)
            cut_image(&in, layout, &shapes[BEFORE], room->logged[BEFORE]);
        if (event->change != CHANGE_DELETE)
            cut_image(&in, layout, &shapes[AFTER], room->logged[AFTER]);
        enum decoded decoded = in.bad || in.left == left
                                   ? DECODED_MALFORMED
                                   : deliver_row(event->change, layout, room, sink, err);
        worst = decoded > worst ? decoded : worst;
    }
    return worst;
}
