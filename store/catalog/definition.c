#include "catalog/definition.h"

#include <strings.h>
#include <time.h>

#include "base/day.h"
#include "catalog/names.h"
#include "catalog/upstream.h"

enum { RELATIONS_MAX = 1000, FROM_NAMES_MAX = 16, RETAIN_DAYS_MAX = 36500 };

#define DEFAULT_LOAD_AT (SECOND * 30 * 60)

/* The node's text, if `fault_of` finds nothing wrong with it as a name. */
static const char *name_of(const struct node *node, const char *text,
                           const char *(*fault_of)(struct bytes))
{
    const char *fault = text ? fault_of(bytes_text(text)) : NULL;
    if (fault)
        node_fail(node, "the name \"%.200s\" %s", text, fault);
    return fault ? NULL : text;
}

static char *keep(const struct compiler *compiler, const char *text)
{
    return text ? arena_string(&compiler->schema->arena, bytes_text(text)) : NULL;
}

/* SQL and the headers of files do not tell names apart by case. */
static bool check_distinct(const struct node *node, const char *other)
{
    if (strcasecmp(node->name, other) != 0)
        return true;
    if (strcmp(node->name, other) == 0)
        return node_fail(node, "the name \"%s\" is used twice", other);
    return node_fail(node, "the name differs from \"%s\" only in case", other);
}

struct relation *define_relation(const struct compiler *compiler, const struct node *node,
                                 enum relation_kind kind)
{
    struct schema *schema = compiler->schema;
    const char *name = keep(compiler, name_of(node, node->name, table_name_fault));
    for (size_t i = 0; compiler->thorough && i < schema->relation_count; i++)
        check_distinct(node, schema->relations[i].name);
    if (failed(node->err))
        return NULL;
    struct relation *relation = &schema->relations[schema->relation_count++];
    relation->name = name;
    relation->kind = kind;
    return relation;
}

const struct column *define_named(const struct node *node, const struct column *columns,
                                  size_t count)
{
    const char *name = node_text(node);
    if (!name)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(columns[i].name, name) == 0)
            return &columns[i];
    }
    struct buf names = {.err = node->err};
    for (size_t i = 0; i < count; i++)
        buf_add(&names, &columns[i].name, sizeof columns[i].name);
    node_unknown(node, "column", name, BUF_ITEMS(&names, const char *),
                 BUF_COUNT(&names, const char *));
    buf_free(&names);
    return NULL;
}

const struct column *define_listed(const struct node *node, const struct column *columns,
                                   size_t count)
{
    const char *name = node_text(node);
    if (!name)
        return NULL;
    const cJSON *first = cJSON_IsArray(node->parent->json) ? node->parent->json->child : node->json;
    for (const cJSON *other = first; other != node->json; other = other->next) {
        if (strcmp(other->valuestring, name) == 0) {
            node_fail(node, "\"%s\" is listed twice", name);
            return NULL;
        }
    }
    return define_named(node, columns, count);
}

bool define_unreserved(const struct node *node, enum relation_kind kind, const char *name)
{
    for (size_t i = 0; i < kind_traits[kind].added_count; i++) {
        const char *added = added_column_name(kind_traits[kind].added[i]);
        if (strcasecmp(name, added) == 0 && kind == KIND_SQL)
            return node_fail(node, "every SQL table has a column \"%s\" of its own: its day",
                             added);
        if (strcasecmp(name, added) == 0)
            return node_fail(node,
                             "every %s has a column \"%s\" of its own; give the source's column "
                             "another name, with \"from\": \"%s\"",
                             kind_name(kind), added, name);
    }
    return true;
}

static struct zone *define_zone(const struct compiler *compiler, const struct node *node,
                                const char **kept_name)
{
    const char *name = node_text(node);
    struct buf *zones = &compiler->schema->zones;
    if (!name || !buf_room(zones, sizeof(struct zone *)))
        return NULL;
    struct zone *zone = NULL;
    dw_status status = zone_open(name, &zone);
    if (status == DW_OK)
        buf_add(zones, &zone, sizeof(struct zone *));
    else if (status == DW_USAGE)
        node_fail(node, "unknown time zone \"%.200s\"; give an IANA name, such as Asia/Shanghai",
                  name);
    else
        err_memory(node->err);
    *kept_name = keep(compiler, name);
    return zone;
}

static void define_type(const struct node *node, struct type *type)
{
    const char *text = node_text(node);
    if (!text || type_parse(text, type))
        return;
    if (strncmp(text, "decimal", strlen("decimal")) == 0)
        node_fail(node, "\"%.200s\" is not decimal(p,s) with p from 1 to 38 and s from 0 to p",
                  text);
    else
        node_unknown(node, "type", text,
                     WORDS("int", "decimal(p,s)", "float", "bool", "text", "date", "timestamp"));
}

static const char *keep_column_name(const struct compiler *compiler, const struct node *node)
{
    return keep(compiler, name_of(node, node_text(node), column_name_fault));
}

/* One name, or a list of them. */
static void define_from(const struct compiler *compiler, const struct node *from,
                        struct column *column)
{
    if (!cJSON_IsArray(from->json)) {
        column->from = keep_column_name(compiler, from);
        return;
    }
    if (!node_list(from, 1, FROM_NAMES_MAX, "names"))
        return;
    column->older_from = arena_alloc(&compiler->schema->arena, node_size(from), sizeof(char *));
    NODE_EACH (item, from) {
        const char *name = keep_column_name(compiler, &item);
        if (item.index == 0)
            column->from = name;
        else
            column->older_from[column->older_from_count++] = name;
    }
}

static void define_column_options(const struct compiler *compiler, const struct node *node,
                                  struct column *column)
{
    if (!node_options(node, WORDS("type", "from", "was", "mask", "zone", "bootstrap_zone", "unit")))
        return;
    struct node type = node_member(node, "type"), from = node_member(node, "from");
    struct node mask = node_member(node, "mask"), zone = node_member(node, "zone");
    struct node unit = node_member(node, "unit"), was = node_member(node, "was");
    struct node bootstrap_zone = node_member(node, "bootstrap_zone");
    define_type(&type, &column->type);
    if (from.json)
        define_from(compiler, &from, column);
    if (was.json)
        column->was = keep_column_name(compiler, &was);
    if (mask.json && column->type.id != DW_TEXT)
        node_fail(&mask, "only a text column can be masked");
    const struct node *of_time = zone.json ? &zone : unit.json ? &unit : &bootstrap_zone;
    if (of_time->json && column->type.id != DW_TIMESTAMP)
        node_fail(of_time, "is only for a timestamp column");
    if (mask.json)
        column->type.mask =
            node_choice(&mask, WORDS("md5", "hmac-sha256"), 0) ? MASK_HMAC_SHA256 : MASK_MD5;
    if (zone.json)
        column->type.zone = define_zone(compiler, &zone, &column->zone_name);
    if (bootstrap_zone.json)
        column->type.bootstrap_zone =
            define_zone(compiler, &bootstrap_zone, &column->bootstrap_zone_name);
    column->type.unit = (enum time_unit)node_choice(&unit, WORDS("ms", "us", "ns"), UNIT_MS);
    compiler->schema->keyed |= column->type.mask == MASK_HMAC_SHA256;
}

/* A spelling that two columns have, whatever its case; NULL if there is none. */
static const char *shared_spelling(const struct column *a, const struct column *b)
{
    const char *of_a, *of_b;
    for (size_t i = 0; (of_a = column_spelling(a, i)); i++)
        for (size_t j = 0; (of_b = column_spelling(b, j)); j++)
            if (strcasecmp(of_a, of_b) == 0)
                return of_a;
    return NULL;
}

/* Input may use a column's own name or an upstream one, so no two columns share any. */
static void check_column_names(const struct node *node, const struct relation *source,
                               const struct column *column)
{
    for (const struct column *other = source->columns; other < column; other++) {
        if (!check_distinct(node, other->name))
            return;
        if (column->was && other->was && strcmp(column->was, other->was) == 0)
            node_fail(node, "\"%s\" cannot be renamed both to this and to \"%s\"", column->was,
                      other->name);
        const char *shared = shared_spelling(column, other);
        if (shared)
            node_fail(node, "\"%s\" in the input would fill both this column and \"%s\"", shared,
                      other->name);
    }
}

static bool same_upstream_column(const struct column *a, const struct column *b)
{
    for (size_t i = 0; i <= a->older_from_count; i++)
        for (size_t j = 0; j <= b->older_from_count; j++)
            if (strcasecmp(column_spelling(a, i), column_spelling(b, j)) == 0)
                return true;
    return false;
}

/* A mask is of no use if another source keeps the same upstream column in the clear. */
static void check_mask_agrees(const struct node *node, const struct schema *schema,
                              const struct relation *source, const struct column *column)
{
    for (const struct relation *other = schema->relations; other < source; other++) {
        if (!upstream_covers(other, source) && !upstream_covers(source, other))
            continue;
        for (size_t i = 0; i < other->column_count; i++) {
            const struct column *twin = &other->columns[i];
            if (!twin->type.mask != !column->type.mask && same_upstream_column(twin, column))
                node_fail(node, "%s.%s is the same upstream column; mask both or neither",
                          other->name, twin->name);
        }
    }
}

void define_columns(const struct compiler *compiler, const struct node *columns,
                    struct relation *relation)
{
    if (!node_map(columns, DW_COLUMNS_MAX, "columns"))
        return;
    relation->columns =
        arena_alloc(&compiler->schema->arena, node_size(columns) + 1, sizeof(struct column));
    NODE_EACH (node, columns) {
        struct column *column = &relation->columns[relation->column_count++];
        column->from = column->name = keep(compiler, name_of(&node, node.name, column_name_fault));
        define_unreserved(&node, relation->kind, node.name);
        if (cJSON_IsObject(node.json))
            define_column_options(compiler, &node, column);
        else
            define_type(&node, &column->type);
        if (compiler->thorough && !failed(node.err)) {
            check_column_names(&node, relation, column);
            if (relation->kind == KIND_SOURCE)
                check_mask_agrees(&node, compiler->schema, relation, column);
        }
    }
}

void define_key(const struct node *key, size_t least, struct relation *relation)
{
    node_list(key, least, DW_KEY_COLUMNS_MAX, "key columns");
    NODE_EACH (node, key) {
        const struct column *column =
            define_listed(&node, relation->columns, relation->column_count);
        if (column) {
            relation->key[relation->key_count++] = column;
            struct column *own = &relation->columns[column - relation->columns];
            own->in_key = own->type.of_key = true;
        }
    }
}

/* Of an option that is "null" or, by default, the word `otherwise`. */
static bool chooses_null(const struct node *source, const char *name, const char *otherwise)
{
    struct node option = node_member(source, name);
    if (cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(source->json, name)))
        node_fail(&option, "write \"null\" in quotes, or \"%s\"", otherwise);
    return node_choice(&option, WORDS(otherwise, "null"), 0);
}

static void define_source(const struct compiler *compiler, const struct node *node)
{
    struct relation *source = define_relation(compiler, node, KIND_SOURCE);
    if (!source || !node_options(node, WORDS("from", "key", "columns", "deletes", "absent", "unfit",
                                             "schema")))
        return;
    struct node from = node_member(node, "from"), columns = node_member(node, "columns");
    struct node key = node_member(node, "key"), deletes = node_member(node, "deletes");
    const char *upstream = name_of(&from, node_text(&from), upstream_name_fault);
    if (upstream)
        upstream_set(source, bytes_text(upstream), &compiler->schema->arena);
    define_columns(compiler, &columns, source);
    define_key(&key, 1, source);
    source->apply_deletes = node_choice(&deletes, WORDS("ignore", "apply"), 0);
    source->absent_is_null = chooses_null(node, "absent", "keep");
    source->unfit_is_null = chooses_null(node, "unfit", "reject");
    struct node schema = node_member(node, "schema");
    source->follows_schema = node_choice(&schema, WORDS("fixed", "follow"), 0);
}

static void define_routes_from(const struct compiler *compiler, const struct node *list)
{
    struct schema *schema = compiler->schema;
    if (!list->json || !node_list(list, 0, RELATIONS_MAX, "tables"))
        return;
    schema->routes_from = arena_alloc(&schema->arena, node_size(list) + 1, sizeof(char *));
    NODE_EACH (node, list) {
        schema->routes_from[schema->routes_from_count++] =
            keep(compiler, name_of(&node, node_text(&node), upstream_name_fault));
    }
}

static void define_load_at(const struct node *node, struct schema *schema)
{
    const char *text = node_text(node);
    if (!text)
        return;
    struct tm clock = {0};
    const char *end = strptime(text, "%H:%M", &clock);
    if (end && *end == ':')
        end = strptime(end, ":%S", &clock);
    if (!end || *end || clock.tm_sec > 59)
        node_fail(node, "\"%.200s\" is not a time of day from 00:00 to 23:59", text);
    schema->load_at = ((clock.tm_hour * 60 + clock.tm_min) * 60 + clock.tm_sec) * SECOND;
}

static void define_schedule(const struct node *node, struct schema *schema)
{
    schema->load_at = DEFAULT_LOAD_AT;
    if (!node->json || !node_options(node, WORDS("at", "retain_days")))
        return;
    struct node at = node_member(node, "at"), retain = node_member(node, "retain_days");
    if (at.json)
        define_load_at(&at, schema);
    if (!retain.json)
        return;
    int days = cJSON_IsNumber(retain.json) ? retain.json->valueint : 0;
    if (days < 1 || days > RETAIN_DAYS_MAX || retain.json->valuedouble > days)
        node_fail(&retain, "must be a whole number from 1 to %d; leave it out to keep every day",
                  RETAIN_DAYS_MAX);
    schema->retain_days = (uint32_t)days;
}

static void define_all(const struct compiler *compiler, const struct node *root, size_t spare)
{
    struct schema *schema = compiler->schema;
    if (!node_options(
            root, WORDS("timezone", "upstreams", "sources", "tables", "routes_from", "schedule")))
        return;
    struct node zone = node_member(root, "timezone"), sources = node_member(root, "sources");
    struct node tables = node_member(root, "tables"), schedule = node_member(root, "schedule");
    struct node routes_from = node_member(root, "routes_from");
    struct node upstreams = node_member(root, "upstreams");
    schema->zone = define_zone(compiler, &zone, &schema->zone_name);
    if ((sources.json && !node_map(&sources, RELATIONS_MAX, "sources")) ||
        (tables.json && !node_map(&tables, RELATIONS_MAX, "tables")))
        return;
    size_t count = node_size(&sources) + node_size(&tables) + spare;
    schema->relations = arena_alloc(&schema->arena, count + 1, sizeof(struct relation));
    NODE_EACH (source, &sources)
        define_source(compiler, &source);
    define_tables(compiler, &tables);
    define_routes_from(compiler, &routes_from);
    define_upstreams(schema, &upstreams);
    define_schedule(&schedule, schema);
}

static struct schema *compile(struct bytes text, bool thorough, size_t spare, dw_error *err)
{
    cJSON *json = failed(err) ? NULL : document_parse(text, err);
    struct compiler compiler = {json ? schema_new(err) : NULL, thorough};
    if (compiler.schema)
        define_all(&compiler, &(struct node){.json = json, .err = err}, spare);
    cJSON_Delete(json);
    if (!failed(err))
        return compiler.schema;
    schema_release(compiler.schema);
    return NULL;
}

struct schema *definition_check(struct bytes text, dw_error *err)
{
    return compile(text, true, 0, err);
}

struct schema *definition_compile(struct bytes text, size_t spare, dw_error *err)
{
    return compile(text, false, spare, err);
}
