/* A document is a byte for its type, then its value. An object or an array is
 *
 *     count, size, [key offset, key size]..., [type, offset]..., keys and values
 *
 * in numbers of 2 bytes, or 4 in a large one (a key's size always has 2). Offsets count from
 * `count`, and a number or literal that fits stands in place of its offset. Keys are ordered by
 * size, then by bytes.
 *
 * Edits unfold into nodes only those containers that lie on their paths. */
#include "input/mysql/json.h"

#include "input/mysql/column.h"
#include "input/mysql/shortest.h"

#include <math.h>
#include <stdlib.h>

enum type {
    SMALL_OBJECT,
    LARGE_OBJECT,
    SMALL_ARRAY,
    LARGE_ARRAY,
    LITERAL,
    INT16,
    UINT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    DOUBLE,
    STRING,
    OPAQUE = 15 /* a value of some column type */
};

enum edit { EDIT_REPLACE, EDIT_INSERT, EDIT_REMOVE };
enum { DEPTH_MAX = 200 }; /* the server allows 100 */

struct node {
    enum type type;
    struct span bytes; /* from the value's start to its container's end */
    struct span key;   /* in an object */
    bool unfolded;     /* its members are `first` and those after it */
    struct node *first, *next;
};

/* Memory that lives until the document is printed. */
struct block {
    struct block *next;
    struct node nodes[];
};

struct document {
    struct buffer *out;
    bool bare_doubles;
    struct block *blocks;
    /* What may still be printed: one for a value, and one for each byte of text. Offsets that
     * overlap could else make a small document print without end. */
    size_t budget;
};

static bool spend(struct document *doc, size_t cost)
{
    bool enough = cost <= doc->budget;
    doc->budget -= enough ? cost : 0;
    return enough;
}

static bool is_object(const struct node *node)
{
    return node->type <= LARGE_OBJECT;
}

static bool is_container(const struct node *node)
{
    return node->type <= LARGE_ARRAY;
}

static size_t number_size(const struct node *container)
{
    return container->type == LARGE_OBJECT || container->type == LARGE_ARRAY ? 4 : 2;
}

static struct node node_of(struct span document)
{
    struct cursor in = cursor_of(document.size ? document : span_of("\4", 2)); /* empty is null */
    enum type type = (enum type)take_number(&in, 1);
    return (struct node){.type = type, .bytes = take_all(&in)};
}

static struct cursor cursor_at(struct span bytes, size_t offset)
{
    struct cursor in = cursor_of(bytes);
    take(&in, offset);
    return in;
}

/* SIZE_MAX if the container is malformed. */
static size_t member_count(const struct node *container)
{
    struct cursor in = cursor_of(container->bytes);
    size_t count = take_number(&in, number_size(container));
    return in.bad || count > in.left ? SIZE_MAX : count;
}

static bool read_member(const struct node *container, size_t index, struct node *member)
{
    size_t width = number_size(container), key_entry = is_object(container) ? width + 2 : 0;
    size_t values_at = 2 * width + member_count(container) * key_entry;
    struct cursor entry = cursor_at(container->bytes, values_at + index * (1 + width));
    *member = (struct node){.type = (enum type)take_number(&entry, 1)};
    member->bytes = take(&entry, width);
    if (member->type < LITERAL || member->type > (width == 4 ? UINT32 : UINT16)) {
        struct cursor value = cursor_at(container->bytes, little_endian(member->bytes));
        member->bytes = take_all(&value);
    }
    if (entry.bad || !is_object(container))
        return !entry.bad;
    entry = cursor_at(container->bytes, 2 * width + index * key_entry);
    struct cursor key = cursor_at(container->bytes, take_number(&entry, width));
    member->key = take(&key, take_number(&entry, 2));
    return !key.bad;
}

/* ---- Printing ---- */

static const char ESCAPED[] = "\"\\\b\f\n\r\t", ESCAPE_LETTERS[] = "\"\\bfnrt";

static bool print_string(struct document *doc, struct span text)
{
    buffer_text(doc->out, "\"");
    size_t plain_from = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        buffer_add(doc->out, span_of(text.data + plain_from, i - plain_from));
        plain_from = i + 1;
        const char *escaped = byte ? strchr(ESCAPED, byte) : NULL;
        if (escaped)
            buffer_format(doc->out, "\\%c", ESCAPE_LETTERS[escaped - ESCAPED]);
        else
            buffer_format(doc->out, "\\u%04x", byte);
    }
    buffer_add(doc->out, span_of(text.data + plain_from, text.size - plain_from));
    buffer_text(doc->out, "\"");
    return spend(doc, text.size);
}

/* The server writes an exponent only where it saves more than 14 zeros or so: 100000000000000.0,
 * but 1e15; 0.000000000000001, but 1e-16. */
static bool print_double(const struct document *doc, uint64_t bits)
{
    struct buffer *out = doc->out;
    static const char ZEROS[] = "000000000000000";
    double number;
    memcpy(&number, &bits, sizeof number);
    if (!isfinite(number))
        return false;
    char text[SHORTEST_TEXT_BYTES];
    shortest_print(fabs(number), text);
    char *exponent = strchr(text, 'e'), *digits = text;
    int point = (int)strtol(exponent + 1, NULL, 10) + 1; /* how many digits are before it */
    *exponent = '\0';
    if (text[1] == '.')
        *++digits = text[0];
    int count = (int)strlen(digits);
    buffer_text(out, signbit(number) ? "-" : "");
    if (point < -14 || (point > 15 && point >= count))
        buffer_format(out, "%c%s%se%d", digits[0], count > 1 ? "." : "", digits + 1, point - 1);
    else if (point <= 0)
        buffer_format(out, "0.%.*s%s", -point, ZEROS, digits);
    else if (point < count)
        buffer_format(out, "%.*s.%s", point, digits, digits + point);
    else
        buffer_format(out, "%s%.*s%s", digits, point - count, ZEROS, doc->bare_doubles ? "" : ".0");
    return true;
}

/* Each of the times is one number: a DATETIME's bits as in a row, then 24 of microseconds. */
static void print_moment(struct buffer *out, unsigned type, uint64_t packed)
{
    bool negative = packed >> 63;
    packed = negative ? 0 - packed : packed;
    unsigned months = packed >> 46 & 0x1ffff, hours = packed >> 36 & 0x3ff;
    buffer_text(out, negative ? "\"-" : "\"");
    if (type != LOG_OLD_TIME)
        buffer_format(out, "%04u-%02u-%02u%s", months / 13, months % 13, hours >> 5,
                      type == LOG_DATE ? "" : " ");
    if (type != LOG_DATE)
        buffer_format(out, "%02u:%02u:%02u.%06u", type == LOG_OLD_TIME ? hours : hours & 31,
                      (unsigned)(packed >> 30 & 63), (unsigned)(packed >> 24 & 63),
                      (unsigned)(packed & 0xffffff));
    buffer_text(out, "\"");
}

/* Its length has seven bits a byte, low bits first. */
static struct span take_string(struct cursor *in)
{
    uint64_t size = 0, byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 35; shift += 7) {
        byte = take_number(in, 1);
        size |= (byte & 0x7f) << shift;
    }
    return take(in, size);
}

static bool print_opaque(struct document *doc, struct cursor *in)
{
    enum { LINE_BYTES = 57, VAR_STRING = 253 };
    unsigned type = (unsigned)take_number(in, 1);
    struct cursor value = cursor_of(take_string(in));
    if (type == VAR_STRING)
        return print_string(doc, take_all(&value));
    if (!spend(doc, value.left))
        return false;
    if (type == LOG_DECIMAL) {
        unsigned precision = (unsigned)take_number(&value, 1);
        unsigned scale = (unsigned)take_number(&value, 1);
        return decimal_text(take_all(&value), precision, scale, doc->out);
    }
    if (type == LOG_OLD_TIMESTAMP || (type >= LOG_DATE && type <= LOG_OLD_DATETIME)) {
        print_moment(doc->out, type, take_number(&value, 8));
        return !value.bad;
    }
    buffer_format(doc->out, "\"base64:type%u:", type);
    while (value.left) {
        buffer_base64(doc->out, take(&value, value.left < LINE_BYTES ? value.left : LINE_BYTES));
        buffer_text(doc->out, value.left ? "\\n" : "");
    }
    buffer_text(doc->out, "\"");
    return true;
}

static void print_integer(struct buffer *out, enum type type, struct cursor *in)
{
    size_t size = type < INT16 + 2 ? 2 : type < INT16 + 4 ? 4 : 8;
    uint64_t number = take_number(in, size), sign = UINT64_C(1) << (8 * size - 1);
    if ((type - INT16) % 2 == 0)
        buffer_format(out, "%lld", (long long)((number ^ sign) - sign));
    else
        buffer_format(out, "%llu", (unsigned long long)number);
}

static bool print_scalar(struct document *doc, const struct node *node)
{
    static const char *const LITERALS[] = {"null", "true", "false"};
    struct cursor in = cursor_of(node->bytes);
    if (node->type == STRING)
        return print_string(doc, take_string(&in)) && !in.bad;
    if (node->type == DOUBLE)
        return print_double(doc, take_number(&in, 8)) && !in.bad;
    if (node->type == OPAQUE)
        return print_opaque(doc, &in) && !in.bad;
    if (node->type == LITERAL && in.left && in.at[0] < 3)
        buffer_text(doc->out, LITERALS[in.at[0]]);
    else if (node->type >= INT16 && node->type <= UINT64)
        print_integer(doc->out, node->type, &in);
    else
        return false;
    return !in.bad;
}

static bool print_node(struct document *doc, const struct node *node, unsigned depth);

static bool print_member(struct document *doc, const struct node *container,
                         const struct node *member, bool first, unsigned depth)
{
    buffer_text(doc->out, first ? "" : ", ");
    if (is_object(container) && !print_string(doc, member->key))
        return false;
    buffer_text(doc->out, is_object(container) ? ": " : "");
    return print_node(doc, member, depth + 1);
}

static bool print_node(struct document *doc, const struct node *node, unsigned depth)
{
    if (depth > DEPTH_MAX || !spend(doc, 1))
        return false;
    if (!is_container(node))
        return print_scalar(doc, node);
    size_t folded = node->unfolded ? 0 : member_count(node);
    bool sound = folded != SIZE_MAX;
    buffer_text(doc->out, is_object(node) ? "{" : "[");
    for (const struct node *member = node->first; sound && member; member = member->next)
        sound = print_member(doc, node, member, member == node->first, depth);
    for (size_t i = 0; sound && i < folded; i++) {
        struct node member;
        sound = read_member(node, i, &member) && print_member(doc, node, &member, i == 0, depth);
    }
    buffer_text(doc->out, is_object(node) ? "}" : "]");
    return sound;
}

/* ---- Edits ---- */

static void *allocate(struct document *doc, size_t size)
{
    struct block *block = malloc(sizeof *block + size);
    if (!block) {
        doc->out->failed = true;
        return NULL;
    }
    block->next = doc->blocks;
    doc->blocks = block;
    return block->nodes;
}

static bool unfold(struct document *doc, struct node *container)
{
    if (container->unfolded)
        return true;
    size_t count = member_count(container);
    struct node *members = spend(doc, count) ? allocate(doc, count * sizeof *members) : NULL;
    for (size_t i = 0; members && i < count; i++) {
        if (!read_member(container, i, &members[i]))
            return false;
        members[i].next = i + 1 < count ? &members[i + 1] : NULL;
    }
    container->first = count ? members : NULL;
    container->unfolded = true;
    return members;
}

static bool take_if(struct cursor *path, const char *text)
{
    size_t size = strlen(text);
    return path->left >= size && memcmp(path->at, text, size) == 0 && take(path, size).size;
}

static uint8_t take_escape(struct cursor *path)
{
    char digits[5] = {0};
    if (take_if(path, "u")) {
        struct span hex = take(path, 4);
        memcpy(digits, hex.data, hex.size);
        return (uint8_t)strtoul(digits, NULL, 16); /* only control characters are spelled so */
    }
    uint8_t letter = (uint8_t)take_number(path, 1);
    const char *known = letter ? strchr(ESCAPE_LETTERS, letter) : NULL;
    return known ? (uint8_t)ESCAPED[known - ESCAPE_LETTERS] : letter;
}

/* `name` or `"any name"`, after a path's dot. */
static struct span take_key(struct document *doc, struct cursor *path)
{
    size_t size = 0;
    if (!take_if(path, "\"")) {
        while (size < path->left && path->at[size] != '.' && path->at[size] != '[')
            size++;
        return take(path, size);
    }
    uint8_t *key = allocate(doc, path->left + 1);
    path->bad |= !key;
    while (key && !path->bad && !take_if(path, "\""))
        key[size++] = take_if(path, "\\") ? take_escape(path) : (uint8_t)take_number(path, 1);
    return span_of(key, size);
}

/* `3]`, `last]` or `last-3]`, after a path's bracket. */
static size_t take_index(struct cursor *path, const struct node *array)
{
    bool from_end = take_if(path, "last");
    take_if(path, "-");
    size_t index = 0, count = 0;
    while (!path->bad && !take_if(path, "]"))
        index = index * 10 + take_number(path, 1) - '0';
    for (const struct node *member = array->first; from_end && member; member = member->next)
        count++;
    return !from_end ? index : index < count ? count - 1 - index : 0;
}

static int compare_keys(struct span a, struct span b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

/* Where a path leads: the link that points to the member, or that would if it were there. */
struct place {
    struct node **link;
    struct span key;
    bool found;
    bool in_array;
};

static bool follow_step(struct document *doc, struct cursor *path, struct place *place)
{
    struct node *node = *place->link;
    if (is_container(node) && !unfold(doc, node))
        return false;
    if (take_if(path, ".") && is_object(node)) {
        *place = (struct place){&node->first, take_key(doc, path), false, false};
        while (*place->link && compare_keys((*place->link)->key, place->key) < 0)
            place->link = &(*place->link)->next;
        place->found = *place->link && span_equal((*place->link)->key, place->key);
        return true;
    }
    if (!take_if(path, "["))
        return false;
    size_t index = take_index(path, node);
    if (is_object(node) || !is_container(node))
        return index == 0; /* any other value counts as an array that holds only itself */
    *place = (struct place){.link = &node->first, .in_array = true};
    for (; index && *place->link; index--)
        place->link = &(*place->link)->next;
    place->found = *place->link;
    return true;
}

static bool apply_edit(struct document *doc, struct node **root, struct cursor *edits)
{
    uint64_t edit = take_number(edits, 1);
    struct cursor path = cursor_of(take_packed_bytes(edits));
    struct place place = {.link = root, .found = true};
    bool sound = edit <= EDIT_REMOVE && take_if(&path, "$");
    while (sound && path.left)
        sound = place.found && follow_step(doc, &path, &place);
    if (!sound || path.bad || (edit != EDIT_INSERT && !place.found))
        return false;
    bool inserts = edit == EDIT_INSERT && (place.in_array || !place.found);
    struct node *rest = inserts ? *place.link : (*place.link)->next;
    if (edit == EDIT_REMOVE) {
        *place.link = rest;
        return *root;
    }
    struct node *added = allocate(doc, sizeof *added);
    if (!added)
        return false;
    *added = node_of(take_packed_bytes(edits));
    added->key = place.key;
    added->next = rest;
    *place.link = added;
    return !edits->bad;
}

bool json_print(struct span document, struct span edits, bool bare_doubles, struct buffer *out)
{
    struct document doc = {
        .out = out, .bare_doubles = bare_doubles, .budget = 2 * (document.size + edits.size) + 1};
    struct node whole = node_of(document), *root = &whole;
    bool sound = true;
    for (struct cursor in = cursor_of(edits); sound && in.left;)
        sound = apply_edit(&doc, &root, &in);
    sound = sound && print_node(&doc, root, 0);
    for (struct block *block; (block = doc.blocks); free(block))
        doc.blocks = block->next;
    return sound;
}
