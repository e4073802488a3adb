#include "ingest/mapping.h"

#include <strings.h>

#include "event/identity.h"

/* Bounds on what input can make a thread remember. */
enum { TABLES_MAX = 4096, UNWANTED_NAMES_MAX = 2 * DW_COLUMNS_MAX, NAME_BYTES_MAX = 256 };

#define NO_NAME UINT32_MAX

struct member_name {
    struct bytes text;
    uint64_t hash;
    uint32_t next; /* the name that followed it in the last row: rows mostly keep their order */
    bool seen;
};

void mappings_clear(struct mappings *self)
{
    for (size_t i = 0; i < BUF_COUNT(&self->known, struct mapping *); i++)
        buf_free(&BUF_ITEMS(&self->known, struct mapping *)[i]->names);
    buf_free(&self->known);
    arena_free(&self->arena);
    self->last = NULL;
}

static struct member_name *name_at(const struct mapping *mapping, uint32_t index)
{
    return &BUF_ITEMS(&mapping->names, struct member_name)[index];
}

static bool same_but_for_case(struct bytes a, struct bytes b)
{
    return a.size == b.size &&
           (!a.size || strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0);
}

/* The index of a name, which is added if it is new; NO_NAME if there is no room. */
static uint32_t intern(struct mappings *self, struct mapping *mapping, struct bytes text)
{
    uint32_t count = (uint32_t)BUF_COUNT(&mapping->names, struct member_name);
    struct member_name name = {.hash = hash_bytes(text, self->seed), .next = NO_NAME};
    for (uint32_t i = 0; i < count; i++)
        if (name_at(mapping, i)->hash == name.hash && bytes_equal(name_at(mapping, i)->text, text))
            return i;
    for (uint32_t i = 0; i < count; i++)
        mapping->other_case |= same_but_for_case(name_at(mapping, i)->text, text);
    if (mapping->data.wanted &&
        (count > mapping->wanted + UNWANTED_NAMES_MAX || text.size > NAME_BYTES_MAX))
        return NO_NAME;
    name.text = bytes_of(arena_string(&self->arena, text), text.size);
    if (name.text.data)
        buf_add(&mapping->names, &name, sizeof name);
    return failed(self->arena.err) ? NO_NAME : count;
}

static void note_seen(const struct mappings *self, const struct target *target, enum seen_kind kind,
                      struct bytes name)
{
    uint8_t byte = (uint8_t)kind;
    if (target->relation->kind == KIND_SOURCE && name.size)
        note_add(self->notes, &(struct note){target->index, NOTE_SEEN, name, bytes_of(&byte, 1)});
}

/* ---- Meeting a table ---- */

static void intern_spellings(struct mappings *self, struct mapping *mapping,
                             const struct column *column, struct target_column *target)
{
    target->from = intern(self, mapping, bytes_text(column->from));
    target->others = arena_alloc(&self->arena, column->older_from_count + 1, sizeof(uint32_t));
    for (const char *name;
         target->others && (name = column_spelling(column, target->other_count + 1));)
        target->others[target->other_count++] = intern(self, mapping, bytes_text(name));
}

static void add_target(struct mappings *self, struct mapping *mapping,
                       const struct relation *relation)
{
    struct target_column *columns =
        arena_alloc(&self->arena, relation->column_count, sizeof *columns);
    if (!columns)
        return;
    struct target *target = &mapping->targets[mapping->target_count++];
    *target =
        (struct target){relation, (size_t)(relation - self->schema->relations), columns, false};
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        columns[i].type = column->type;
        intern_spellings(self, mapping, column, &columns[i]);
        if (relation->kind == KIND_LIVE)
            columns[i].type.mask = schema_live_mask(self->schema, mapping->table, column->name);
        else if (column->type.mask == MASK_MD5 && !column->in_key)
            target->masks_later = columns[i].type.masks_later = true;
    }
    note_seen(self, target, SEEN_DATABASE, bytes_text(mapping->database));
    note_seen(self, target, SEEN_SCHEMA, bytes_text(mapping->schema));
}

/* A plain row that names no table is for the one source. A dump's names one, and perhaps no
 * database. */
static void add_targets(struct mappings *self, struct mapping *mapping, bool plain)
{
    struct upstream_table table = {plain && !*mapping->database ? NULL : mapping->database,
                                   mapping->schema, mapping->table};
    mapping->has_routes = !self->only && schema_routes_from(self->schema, &table);
    SCHEMA_EACH (relation, self->schema)
        if ((!self->only || relation == self->only) &&
            (!*mapping->table || relation_is_fed(relation, &table)))
            add_target(self, mapping, relation);
    const char *owner = mapping->target_count ? mapping->targets->relation->name : mapping->table;
    mapping->owner = (uint32_t)hash_bytes(bytes_text(owner), 0);
}

COLD_PATH static struct mapping *meet(struct mappings *self, const struct event *event,
                                      uint64_t hash)
{
    struct arena *arena = &self->arena;
    if (BUF_COUNT(&self->known, struct mapping *) == TABLES_MAX)
        mappings_clear(self);
    struct mapping *mapping = arena_alloc(arena, 1, sizeof *mapping);
    if (!mapping)
        return NULL;
    *mapping = (struct mapping){
        .hash = hash,
        .table_hash = identity_of_table(event),
        .database = arena_string(arena, event->database),
        .schema = arena_string(arena, event->schema),
        .table = arena_string(arena, event->table),
        .targets = arena_alloc(arena, self->schema->relation_count, sizeof(struct target)),
        .names.err = arena->err,
        .first = NO_NAME,
    };
    buf_add(&self->known, &mapping, sizeof(struct mapping *));
    if (failed(arena->err))
        return NULL;
    add_targets(self, mapping, event->plain);
    mapping->wanted = BUF_COUNT(&mapping->names, struct member_name);
    mapping->data.wanted = arena_alloc(arena, 2 * mapping->wanted, sizeof(struct json *));
    if (failed(arena->err))
        return NULL;
    mapping->old.wanted = mapping->data.wanted + mapping->wanted;
    return mapping;
}

struct mapping *mappings_find(struct mappings *self, const struct event *event)
{
    uint64_t hash = identity_of_table(event);
    if (event->schema.size)
        hash = hash_bytes(event->schema, hash);
    if (self->last && self->last->hash == hash)
        return self->last;
    struct mapping **known = BUF_ITEMS(&self->known, struct mapping *);
    for (size_t i = 0; i < BUF_COUNT(&self->known, struct mapping *); i++)
        if (known[i]->hash == hash)
            return self->last = known[i];
    return self->last = meet(self, event, hash);
}

/* ---- Matching an event ---- */

static struct bytes spelling_at(const struct mapping *mapping, const struct target_column *column,
                                uint32_t index)
{
    return name_at(mapping, index ? column->others[index - 1] : column->from)->text;
}

static bool column_has_name(const struct mapping *mapping, const struct target_column *column,
                            struct bytes name)
{
    for (uint32_t i = 0; i <= column->other_count; i++) {
        if (same_but_for_case(spelling_at(mapping, column, i), name))
            return true;
    }
    return false;
}

__attribute__((noinline)) const struct json *
mapping_member_in_other_case(const struct mapping *mapping, const struct members *members,
                             const struct target_column *column)
{
    for (uint32_t i = 0; i <= column->other_count; i++) {
        JSON_EACH (member, members->row) {
            if (same_but_for_case(spelling_at(mapping, column, i), member->name))
                return member;
        }
    }
    return NULL;
}

static void note_if_undeclared(const struct mappings *self, const struct mapping *mapping,
                               struct bytes name)
{
    for (size_t t = 0; t < mapping->target_count; t++) {
        const struct target *target = &mapping->targets[t];
        bool declared = false;
        for (size_t i = 0; i < target->relation->column_count && !declared; i++)
            declared = column_has_name(mapping, &target->columns[i], name);
        if (!declared)
            note_seen(self, target, SEEN_COLUMN, name);
    }
}

/* Finds a name that is not the one expected after `previous`, and expects it there next time. */
__attribute__((noinline)) static uint32_t meet_name(struct mappings *self, struct mapping *mapping,
                                                    struct bytes text, uint32_t previous,
                                                    bool learn)
{
    uint32_t index = intern(self, mapping, text);
    if (index == NO_NAME)
        return index;
    if (learn)
        *(previous == NO_NAME ? &mapping->first : &name_at(mapping, previous)->next) = index;
    if (!name_at(mapping, index)->seen)
        note_if_undeclared(self, mapping, text);
    name_at(mapping, index)->seen = true;
    return index;
}

/* Finds the wanted members of `members->row`, and returns the row's hash if it is `hashed`. */
static uint64_t match_row(struct mappings *self, struct mapping *mapping, struct members *members,
                          bool hashed, dw_error *why)
{
    uint64_t sum = 0;
    uint32_t previous = NO_NAME;
    uint32_t index = mapping->first;
    JSON_EACH (member, members->row) {
        if (index == NO_NAME || !bytes_equal(name_at(mapping, index)->text, member->name))
            index = meet_name(self, mapping, member->name, previous, members == &mapping->data);
        const struct member_name *name = index == NO_NAME ? NULL : name_at(mapping, index);
        if (hashed)
            sum += identity_of_member(member,
                                      name ? name->hash : hash_bytes(member->name, self->seed));
        if (index < mapping->wanted) {
            if (members->wanted[index])
                err_set(why, DW_DATA, "%.*s: the row has two values for it",
                        BYTES_ARGS(member->name));
            members->wanted[index] = member;
        }
        previous = index;
        index = name ? name->next : NO_NAME;
    }
    return sum;
}

/* The hash of an update's row before it: `data`, with the members of `old` in place of its own. */
__attribute__((noinline)) static uint64_t
hash_before(const struct mappings *self, const struct event *event, uint64_t data, uint64_t old)
{
    const struct json *next = event->data + 1; /* both rows have their members in one order */
    const struct json *end = event->data + event->data->span;
    JSON_EACH (changed, event->old) {
        const struct json *member = next;
        while (member < end && !bytes_equal(member->name, changed->name))
            member += member->span;
        if (member == end)
            continue;
        data -= identity_of_member(member, hash_bytes(member->name, self->seed));
        next = member;
    }
    return data + old;
}

static struct images images_of(const struct mappings *self, const struct event *event,
                               uint64_t data, uint64_t old)
{
    /* Within one position there is no replay to guard against, and images may be partial. */
    if (event->row_restarts)
        return (struct images){0, data};
    if (event->op == OP_INSERT)
        return (struct images){NO_ROW_IMAGE, data};
    if (event->op == OP_DELETE)
        return (struct images){data, NO_ROW_IMAGE};
    return (struct images){event->old ? hash_before(self, event, data, old) : data, data};
}

uint64_t mapping_match(struct mappings *self, struct mapping *mapping, const struct event *event,
                       struct images *images, dw_error *why)
{
    memset(mapping->data.wanted, 0, 2 * mapping->wanted * sizeof(struct json *));
    mapping->data.row = event->data;
    mapping->old.row = event->old;
    bool hashed = !event->exact_order; /* such events are numbered: see sync/sync.h */
    uint64_t data = match_row(self, mapping, &mapping->data, hashed, why);
    uint64_t old = event->old ? match_row(self, mapping, &mapping->old, hashed, why) : 0;
    if (event->may_flip)
        *images = images_of(self, event, data, old);
    return identity_of_event(event, data, old, mapping->table_hash);
}
