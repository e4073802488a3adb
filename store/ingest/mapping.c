#include "ingest/mapping.h"

#include <endian.h>

#include "base/hash.h"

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

/* The index of a name, which is added if it is new; NO_NAME if there is no room. */
static uint32_t intern(struct mappings *self, struct mapping *mapping, struct bytes text)
{
    uint32_t count = (uint32_t)BUF_COUNT(&mapping->names, struct member_name);
    struct member_name name = {.hash = hash_bytes(text, self->seed), .next = NO_NAME};
    for (uint32_t i = 0; i < count; i++)
        if (name_at(mapping, i)->hash == name.hash && bytes_equal(name_at(mapping, i)->text, text))
            return i;
    if (mapping->data &&
        (count > mapping->wanted + UNWANTED_NAMES_MAX || text.size > NAME_BYTES_MAX))
        return NO_NAME;
    name.text = bytes_of(arena_string(&self->arena, text), text.size);
    if (name.text.data)
        buf_add(&mapping->names, &name, sizeof name);
    return failed(self->arena.err) ? NO_NAME : count;
}

static void tell(const struct mappings *self, const struct relation *source, enum seen_kind kind,
                 struct bytes name)
{
    buf_varint(self->drift, (uint64_t)(source - self->schema->relations));
    buf_byte(self->drift, (uint8_t)kind);
    buf_counted(self->drift, name);
}

/* ---- Meeting a table ---- */

static void add_target(struct mappings *self, struct mapping *mapping,
                       const struct relation *relation)
{
    struct target_column *columns =
        arena_alloc(&self->arena, relation->column_count, sizeof *columns);
    if (!columns)
        return;
    mapping->targets[mapping->target_count++] = (struct target){relation, columns};
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        columns[i].type = column->type;
        columns[i].from = intern(self, mapping, bytes_text(column->from));
        columns[i].name = intern(self, mapping, bytes_text(column->name));
        if (relation->kind == KIND_LIVE)
            columns[i].type.mask = schema_live_mask(self->schema, mapping->table, column->name);
    }
    /* A name that upstream gives to one column never stands for another. */
    for (size_t i = 0; i < relation->column_count; i++)
        for (size_t j = 0; j < relation->column_count && columns[i].name != columns[i].from; j++)
            if (columns[j].from == columns[i].name)
                columns[i].name = columns[i].from;
    if (relation->kind == KIND_SOURCE && mapping->database[0])
        tell(self, relation, SEEN_DATABASE, bytes_text(mapping->database));
}

static bool is_fed(const struct mappings *self, const struct mapping *mapping,
                   const struct relation *relation, bool plain)
{
    if (self->only ? relation != self->only : relation_is_table(relation))
        return false;
    return plain || relation_takes(relation, mapping->database, mapping->table);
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
        .database = arena_string(arena, event->database),
        .table = arena_string(arena, event->table),
        .targets = arena_alloc(arena, self->schema->relation_count, sizeof(struct target)),
        .names.err = arena->err,
        .first = NO_NAME,
    };
    buf_add(&self->known, &mapping, sizeof(struct mapping *));
    if (failed(arena->err))
        return NULL;
    mapping->has_routes =
        !self->only && schema_routes_from(self->schema, mapping->database, mapping->table);
    SCHEMA_EACH (relation, self->schema)
        if (is_fed(self, mapping, relation, event->plain))
            add_target(self, mapping, relation);
    mapping->wanted = BUF_COUNT(&mapping->names, struct member_name);
    mapping->data = arena_alloc(arena, 2 * mapping->wanted, sizeof(struct json *));
    if (failed(arena->err))
        return NULL;
    mapping->old = mapping->data + mapping->wanted;
    return mapping;
}

struct mapping *mappings_find(struct mappings *self, const struct event *event)
{
    uint64_t hash = hash_bytes(event->table, hash_bytes(event->database, 0));
    if (self->last && self->last->hash == hash)
        return self->last;
    struct mapping **known = BUF_ITEMS(&self->known, struct mapping *);
    for (size_t i = 0; i < BUF_COUNT(&self->known, struct mapping *); i++)
        if (known[i]->hash == hash)
            return self->last = known[i];
    return self->last = meet(self, event, hash);
}

/* ---- Matching an event ---- */

static void tell_undeclared(const struct mappings *self, const struct mapping *mapping,
                            uint32_t index)
{
    for (size_t t = 0; t < mapping->target_count; t++) {
        const struct target *target = &mapping->targets[t];
        bool declared = target->relation->kind != KIND_SOURCE;
        for (size_t i = 0; i < target->relation->column_count && !declared; i++)
            declared = target->columns[i].from == index || target->columns[i].name == index;
        if (!declared)
            tell(self, target->relation, SEEN_COLUMN, name_at(mapping, index)->text);
    }
}

__attribute__((noinline)) static uint64_t hash_container(const struct json *container,
                                                         uint64_t hash)
{
    JSON_EACH (node, container) {
        hash = hash_bytes(node->name, hash) + node->type;
        hash = node->type < JSON_ARRAY ? hash_bytes(node->text, hash) : hash_container(node, hash);
    }
    return hash + 1;
}

static uint64_t hash_member(const struct json *member, uint64_t name_hash)
{
    if (member->type == JSON_NULL)
        return name_hash;
    return member->type < JSON_ARRAY ? hash_bytes(member->text, name_hash + member->type)
                                     : hash_container(member, name_hash + member->type);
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
        tell_undeclared(self, mapping, index);
    name_at(mapping, index)->seen = true;
    return index;
}

static uint64_t match_row(struct mappings *self, struct mapping *mapping, const struct json *row,
                          const struct json **members, dw_error *why)
{
    uint64_t sum = 0;
    uint32_t previous = NO_NAME;
    uint32_t index = mapping->first;
    JSON_EACH (member, row) {
        if (index == NO_NAME || !bytes_equal(name_at(mapping, index)->text, member->name))
            index = meet_name(self, mapping, member->name, previous, members == mapping->data);
        const struct member_name *name = index == NO_NAME ? NULL : name_at(mapping, index);
        sum += hash_member(member, name ? name->hash : hash_bytes(member->name, self->seed));
        if (index < mapping->wanted) {
            if (members[index])
                err_set(why, DW_DATA, "%.*s: the row has two values for it",
                        BYTES_ARGS(member->name));
            members[index] = member;
        }
        previous = index;
        index = name ? name->next : NO_NAME;
    }
    return sum;
}

uint64_t mapping_match(struct mappings *self, struct mapping *mapping, const struct event *event,
                       dw_error *why)
{
    memset(mapping->data, 0, 2 * mapping->wanted * sizeof(struct json *));
    const uint64_t facts[] = {
        htole64(match_row(self, mapping, event->data, mapping->data, why)),
        htole64(event->old ? match_row(self, mapping, event->old, mapping->old, why) : 0),
        htole64(event->in_transaction ? event->transaction : 0),
        htole64(event->position.offset),
        htole64((uint64_t)event->position.file << 32 | event->position.row),
        htole64((uint64_t)event->op << 1 | event->bootstrap),
    };
    uint64_t identity = hash_bytes(bytes_of(facts, sizeof facts), mapping->hash);
    return identity ? identity : 1;
}
