#include "event/identity.h"

__attribute__((noinline)) static uint64_t hash_container(const struct json *container,
                                                         uint64_t hash)
{
    JSON_EACH (node, container) {
        hash = hash_bytes(node->name, hash) + node->type;
        hash = node->type < JSON_ARRAY ? hash_bytes(node->text, hash) : hash_container(node, hash);
    }
    return hash + 1;
}

uint64_t identity_of_member(const struct json *member, uint64_t name_hash)
{
    if (member->type == JSON_NULL)
        return name_hash;
    return member->type < JSON_ARRAY ? hash_bytes(member->text, name_hash + member->type)
                                     : hash_container(member, name_hash + member->type);
}

uint64_t identity_salt(const struct position *position)
{
    const uint64_t facts[] = {htole64(position->offset),
                              htole64((uint64_t)position->file << 32 | position->row)};
    return hash_bytes(bytes_of(facts, sizeof facts), 0);
}

uint64_t identity_of_event(const struct event *event, uint64_t data, uint64_t old, uint64_t table)
{
    struct position position = event->position_is_salt ? (struct position){0} : event->position;
    const uint64_t facts[] = {
        htole64(data),
        htole64(old),
        htole64(event->in_transaction ? event->transaction : 0),
        htole64(position.offset),
        htole64((uint64_t)position.file << 32 | position.row),
        htole64((uint64_t)event->op << 1 | event->bootstrap),
    };
    uint64_t identity = hash_bytes(bytes_of(facts, sizeof facts), table);
    if (event->position_is_salt)
        identity += identity_salt(&event->position);
    return identity ? identity : 1;
}
