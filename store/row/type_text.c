/* Text, masked text, and the values of live tables.
 *
 *   text:    its UTF-8 bytes
 *   digest:  the mask's 16 or 32 bytes
 *   json:    a tag, then a string's bytes or any other value's JSON text */
#include <nettle/base16.h>

#include "row/md5.h"
#include "row/types.h"

enum { TAG_STRING = 's', TAG_BOOL = 'b', TAG_OTHER = 'j' };

/* In a key of a live table it comes before text, and is above the first byte of any integer. */
static const uint8_t key_text_tag = 0xf0;

/* The input as text; an array or an object is written into the arena. */
static bool input_text(const struct parsing *p, struct bytes *text)
{
    *text = p->text;
    if (p->input->type != JSON_ARRAY && p->input->type != JSON_OBJECT)
        return true;
    struct buf json = {.err = p->why};
    json_write(&json, p->input);
    const char *kept = failed(p->why) ? NULL : arena_string(p->rules->arena, buf_view(&json));
    if (kept)
        *text = bytes_of(kept, json.size);
    buf_free(&json);
    return kept || err_memory(p->why);
}

static bool set_text(dw_value *value, const void *text, size_t size)
{
    value->text = size ? text : "";
    value->size = size;
    return true;
}

static bool text_parse(const struct parsing *p)
{
    struct bytes text;
    return input_text(p, &text) && cell_set(p->cell, text.data, text.size);
}

static bool text_decode(const struct type *type, struct bytes cell, dw_value *value,
                        struct room *room)
{
    (void)type, (void)room;
    return set_text(value, cell.data, cell.size);
}

static bool text_key_add(struct key *key, const struct type *type, struct bytes cell)
{
    (void)type;
    return key_put_text(key, cell);
}

static bool text_key_take(struct unpack *key, const struct type *type, struct cell *cell,
                          struct key_room *room)
{
    (void)type;
    size_t start = room->used;
    return key_get_text(key, room) && key_cell(room, start, cell);
}

const struct type_class text_class = {
    .name = "text",
    .shape = SHAPE_COUNTED,
    .verbatim = true,
    .parse = text_parse,
    .decode = text_decode,
    .key_add = text_key_add,
    .key_take = text_key_take,
};

/* Masks the input, or reads the digest that it is. Returns the size, or 0 for a failure. */
static size_t input_digest(const struct parsing *p, uint8_t digest[MASK_BYTES_MAX])
{
    struct masker *masker = p->rules->masker;
    struct bytes text;
    if (!input_text(p, &text))
        return 0;
    if (masker && p->type->mask == MASK_HMAC_SHA256 && !masker->keyed)
        return err_set(p->why, DW_USAGE,
                       worded("the mask hmac-sha256 needs its secret, the mask key"));
    if (masker)
        return mask_digest(masker, p->type->mask, text, digest);

    size_t wanted = type_shape(&(struct type){.id = DW_TEXT, .mask = p->type->mask});
    size_t size = 0;
    struct base16_decode_ctx hex;
    base16_decode_init(&hex);
    if (text.size == 2 * wanted &&
        base16_decode_update(&hex, &size, digest, text.size, (const char *)text.data) &&
        size == wanted)
        return size;
    return parse_refuse(p, "is not a digest of %zu hex digits, as a masked column holds",
                        2 * wanted);
}

const uint8_t DIGEST_DUE[MD5_BYTES] = {0};

HOT_PATH static bool digest_parse(const struct parsing *p)
{
    if (p->type->masks_later && p->input->type < JSON_ARRAY && p->text.size <= MD5_SHORT_BYTES) {
        memcpy(p->room->bytes, &p->text, sizeof p->text);
        return cell_set(p->cell, DIGEST_DUE, MD5_BYTES);
    }
    size_t size = input_digest(p, p->room->bytes);
    return size && cell_set(p->cell, p->room->bytes, size);
}

static bool digest_decode(const struct type *type, struct bytes cell, dw_value *value,
                          struct room *room)
{
    (void)type;
    if (cell.size > MASK_BYTES_MAX)
        return false;
    hex_print((char *)room->bytes, cell);
    value->plain = true;
    return set_text(value, room->bytes, 2 * cell.size);
}

static bool digest_key_add(struct key *key, const struct type *type, struct bytes cell)
{
    return cell.size == type_shape(type) && key_put(key, cell, 0);
}

static bool digest_key_take(struct unpack *key, const struct type *type, struct cell *cell,
                            struct key_room *room)
{
    size_t start = room->used;
    struct bytes digest = take_bytes(key, type_shape(type));
    return !key->bad && key_keep(room, digest.data, digest.size) && key_cell(room, start, cell);
}

const struct type_class digest_class = {
    .verbatim = true,
    .parse = digest_parse,
    .decode = digest_decode,
    .key_add = digest_key_add,
    .key_take = digest_key_take,
};

static bool tagged(const struct parsing *p, uint8_t tag, struct bytes text)
{
    uint8_t *out = text.size < sizeof p->room->bytes
                       ? p->room->bytes
                       : arena_alloc(p->rules->arena, text.size + 1, 1);
    if (!out)
        return err_memory(p->why);
    *out = tag;
    if (text.size)
        memcpy(out + 1, text.data, text.size);
    return cell_set(p->cell, out, text.size + 1);
}

static bool live_parse(const struct parsing *p)
{
    if (p->type->mask) {
        uint8_t digest[MASK_BYTES_MAX];
        char hex[2 * MASK_BYTES_MAX];
        size_t size = input_digest(p, digest);
        hex_print(hex, bytes_of(digest, size));
        return size && tagged(p, TAG_STRING, bytes_of(hex, 2 * size));
    }
    uint8_t form = p->input->type;
    uint8_t tag = form == JSON_STRING ? TAG_STRING : form == JSON_BOOL ? TAG_BOOL : TAG_OTHER;
    struct bytes text;
    return input_text(p, &text) && tagged(p, tag, text);
}

static bool live_decode(const struct type *type, struct bytes cell, dw_value *value,
                        struct room *room)
{
    (void)type, (void)room;
    struct unpack in = unpack_of(cell);
    uint64_t tag = take_fixed(&in, 1);
    struct bytes text = take_rest(&in);
    if (tag == TAG_BOOL) {
        *value = (dw_value){.type = DW_BOOL, .integer = bytes_are(text, "true")};
        return true;
    }
    value->type = tag == TAG_STRING ? DW_TEXT : DW_JSON;
    return (tag == TAG_STRING || (tag == TAG_OTHER && text.size)) &&
           set_text(value, text.data, text.size);
}

static bool live_key_add(struct key *key, const struct type *type, struct bytes cell)
{
    (void)type;
    if (!cell.size)
        return false;
    struct bytes text = bytes_of(cell.data + 1, cell.size - 1);
    int64_t number;
    char printed[20];
    /* "007" is another key than 7. */
    if (int_of_text(text, &number) && (size_t)(int_print(printed, number) - printed) == text.size)
        return key_put_int(key, number);
    return key_put(key, bytes_of(&key_text_tag, 1), 1) && key_put_text(key, text);
}

static bool live_key_take(struct unpack *key, const struct type *type, struct cell *cell,
                          struct key_room *room)
{
    (void)type;
    size_t start = room->used;
    if (key->left && *key->at == key_text_tag) {
        take_bytes(key, 1);
        return key_keep(room, &(uint8_t){TAG_STRING}, 1) && key_get_text(key, room) &&
               key_cell(room, start, cell);
    }
    int64_t number;
    char text[21] = {TAG_OTHER};
    return key_get_int(key, &number) &&
           key_keep(room, text, (size_t)(int_print(text + 1, number) - text)) &&
           key_cell(room, start, cell);
}

const struct type_class json_class = {
    .shape = SHAPE_COUNTED,
    .verbatim = true,
    .parse = live_parse,
    .decode = live_decode,
    .key_add = live_key_add,
    .key_take = live_key_take,
};
