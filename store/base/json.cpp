/* simdjson On-Demand behind a C interface. It calls only worded() in the library.
 *
 * On-Demand checks UTF-8, the ends of strings and the punctuation that it walks over, but no value
 * that it is not asked to convert. Numbers are wanted as text, so they are checked here. */
#define SIMDJSON_EXCEPTIONS 0
#if !defined(NDEBUG) && defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) &&                 \
    !defined(__clang__)
#define NDEBUG /* simdjson's own assertions stay in the builds that are tested and fuzzed */
#endif
#include <simdjson.h>

#include "base/json.h"
#include "dwstore.h"

extern "C" const char *worded(const char *phrase); /* base/error.h is C only */

namespace od = simdjson::ondemand;

static_assert(JSON_PADDING_BYTES >= simdjson::SIMDJSON_PADDING, "simdjson reads past the text");
static_assert(DW_JSON_DEPTH_MAX == 100, "the limit is named in a message");

struct json_parser {
    od::parser simd;
    json *nodes = nullptr;
    size_t count = 0;
    size_t capacity = 0;
    const char *end = nullptr;  /* of the text */
    uint8_t *strings = nullptr; /* those that had escapes */
    size_t strings_capacity = 0;
    simdjson::error_code error = simdjson::SUCCESS;
};

namespace
{

bool fail(json_parser &p, simdjson::error_code error)
{
    p.error = error;
    return false;
}

bytes span_of(const char *start, const char *end)
{
    return {reinterpret_cast<const uint8_t *>(start), size_t(end - start)};
}

bool is_space(char c)
{
    return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\r');
}

/* Something that is no space must come before `end`. */
const char *before_spaces(const char *end)
{
    while (is_space(end[-1]))
        end--;
    return end;
}

bool skip_digits(const char *&at, const char *end)
{
    const char *start = at;
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at > start;
}

bool is_number(const char *at, const char *end)
{
    at += *at == '-';
    if (at < end && *at == '0')
        at++;
    else if (!skip_digits(at, end))
        return false;
    if (at < end && *at == '.' && !skip_digits(++at, end))
        return false;
    if (at < end && (*at == 'e' || *at == 'E')) {
        at++;
        at += at < end && (*at == '+' || *at == '-');
        return skip_digits(at, end) && at == end;
    }
    return at == end;
}

bool grow(json_parser &p)
{
    size_t capacity = p.capacity ? 2 * p.capacity : 256;
    void *nodes = realloc(p.nodes, capacity * sizeof(json));
    if (!nodes)
        return fail(p, simdjson::MEMALLOC);
    p.nodes = static_cast<json *>(nodes);
    p.capacity = capacity;
    return true;
}

simdjson_inline bool push(json_parser &p, bytes name, bytes text, json_type type)
{
    if (p.count == p.capacity && !grow(p))
        return false;
    p.nodes[p.count++] = {name, text, 1, uint8_t(type), 0};
    return true;
}

simdjson_inline bool add_atom(json_parser &p, bytes name, const char *start, const char *end)
{
    std::string_view token(start, size_t(end - start));
    if (token == "null")
        return push(p, name, span_of(start, start), JSON_NULL);
    if (is_number(start, end))
        return push(p, name, span_of(start, end), JSON_NUMBER);
    if (token == "true" || token == "false")
        return push(p, name, span_of(start, end), JSON_BOOL);
    return fail(p, simdjson::TAPE_ERROR);
}

/* Replaces the inside of a string by a copy without its escapes, if it has any. */
bool unescape(json_parser &p, bytes &text, uint8_t *&room)
{
    if (!memchr(text.data, '\\', text.size))
        return true;
    std::string_view plain;
    if (auto error = p.simd.unescape(od::raw_json_string(text.data), room).get(plain))
        return fail(p, error);
    text = span_of(plain.data(), plain.data() + plain.size());
    return true;
}

bool add_children(json_parser &p, od::object object, int depth);
bool add_children(json_parser &p, od::array array, int depth);

template <typename T>
simdjson_inline bool add_container(json_parser &p, simdjson::simdjson_result<T> container,
                                   bytes name, json_type type, int depth)
{
    if (container.error() || depth > DW_JSON_DEPTH_MAX)
        return fail(p, container.error() ? container.error() : simdjson::DEPTH_ERROR);
    size_t index = p.count;
    if (!push(p, name, {}, type) || !add_children(p, container.value_unsafe(), depth))
        return false;
    p.nodes[index].span = uint32_t(p.count - index);
    return true;
}

/* Strings are taken as they are written: see unescape_all. The address of `value` must not leave
 * the inlined code: keeping it in memory stalls every member on a copy. */
simdjson_inline bool add_value(json_parser &p, od::value &value, std::string_view token, bytes name,
                               int depth)
{
    const char *start = token.data();
    if (*start == '"') {
        if (auto error = value.get_raw_json_string().error())
            return fail(p, error);
        return push(p, name, span_of(start + 1, before_spaces(start + token.size()) - 1),
                    JSON_STRING);
    }
    if (*start == '{')
        return add_container(p, value.get_object(), name, JSON_OBJECT, depth + 1);
    if (*start == '[')
        return add_container(p, value.get_array(), name, JSON_ARRAY, depth + 1);
    return add_atom(p, name, start, before_spaces(start + token.size()));
}

bool add_children(json_parser &p, od::object object, int depth)
{
    for (auto result : object) {
        if (result.error())
            return fail(p, result.error());
        od::field &field = result.value_unsafe();
        const char *name = field.key().raw();
        std::string_view token = field.value().raw_json_token();
        if (token.data() >= p.end)
            return fail(p, simdjson::TAPE_ERROR);
        const char *colon = before_spaces(token.data()) - 1;
        if (!add_value(p, field.value(), token, span_of(name, before_spaces(colon) - 1), depth))
            return false;
    }
    return true;
}

bool add_children(json_parser &p, od::array array, int depth)
{
    for (auto result : array) {
        if (result.error())
            return fail(p, result.error());
        od::value &element = result.value_unsafe();
        std::string_view token = element.raw_json_token();
        if (token.data() >= p.end)
            return fail(p, simdjson::TAPE_ERROR);
        if (!add_value(p, element, token, {}, depth))
            return false;
    }
    return true;
}

bool add_root(json_parser &p, od::document &document)
{
    std::string_view token;
    if (auto error = document.raw_json_token().get(token))
        return fail(p, error);
    const char *start = token.data();
    const char *end = before_spaces(p.end);
    if (*start != '{' && *start != '[') {
        if (start + token.size() < end)
            return fail(p, simdjson::TAPE_ERROR);
        return *start == '"' ? push(p, {}, span_of(start + 1, end - 1), JSON_STRING)
                             : add_atom(p, {}, start, end);
    }
    od::value value;
    if (auto error = document.get_value().get(value))
        return fail(p, error);
    if (!add_value(p, value, token, {}, 0))
        return false;
    /* Only the exact end of the text is out of bounds. */
    return document.current_location().error() == simdjson::OUT_OF_BOUNDS ||
           fail(p, simdjson::TRAILING_CONTENT);
}

/* Most lines have no backslash, and their strings are never copied. */
bool unescape_all(json_parser &p, size_t size)
{
    if (size + simdjson::SIMDJSON_PADDING > p.strings_capacity) {
        free(p.strings);
        p.strings = static_cast<uint8_t *>(malloc(size + simdjson::SIMDJSON_PADDING));
        p.strings_capacity = p.strings ? size + simdjson::SIMDJSON_PADDING : 0;
        if (!p.strings)
            return fail(p, simdjson::MEMALLOC);
    }
    uint8_t *room = p.strings;
    for (json *node = p.nodes; node < p.nodes + p.count; node++) {
        if ((node->name.size && !unescape(p, node->name, room)) ||
            (node->type == JSON_STRING && !unescape(p, node->text, room)))
            return false;
    }
    return true;
}

const char *phrase_of(simdjson::error_code error)
{
    switch (error) {
    case simdjson::MEMALLOC:
        return nullptr;
    case simdjson::UTF8_ERROR:
        return worded("not UTF-8: name the encoding");
    case simdjson::DEPTH_ERROR:
        return "JSON nested more than 100 deep";
    case simdjson::UNCLOSED_STRING:
        return "not JSON: a string is not closed";
    case simdjson::UNESCAPED_CHARS:
        return "not JSON: a string has a raw control character";
    case simdjson::STRING_ERROR:
        return "not JSON: a string has a bad escape";
    case simdjson::TRAILING_CONTENT:
        return "not JSON: it does not end where its first value does";
    default:
        return "not JSON";
    }
}

} // namespace

json_parser *json_parser_new(void)
{
    void *memory = malloc(sizeof(json_parser));
    return memory ? new (memory) json_parser : nullptr;
}

void json_parser_free(json_parser *parser)
{
    if (!parser)
        return;
    free(parser->nodes);
    free(parser->strings);
    parser->~json_parser();
    free(parser);
}

json *json_parse(json_parser *parser, bytes text, const char **why)
{
    json_parser &p = *parser;
    p.count = 0;
    p.error = simdjson::EMPTY;
    if (text.size) {
        p.end = reinterpret_cast<const char *>(text.data) + text.size;
        od::document document;
        p.error =
            p.simd.iterate(text.data, text.size, text.size + JSON_PADDING_BYTES).get(document);
        if (!p.error && add_root(p, document) &&
            (!memchr(text.data, '\\', text.size) || unescape_all(p, text.size)))
            return p.nodes;
    }
    /* A parser whose allocation failed keeps a capacity that it does not have. */
    if (p.error == simdjson::MEMALLOC)
        p.simd = od::parser();
    *why = phrase_of(p.error);
    return nullptr;
}

bool utf8_valid(bytes text)
{
    // simdjson takes longer to start than a short text takes to look at.
    enum { SHORT_BYTES = 64 };
    uint8_t bits = text.size <= SHORT_BYTES ? 0 : 0x80;
    for (size_t i = 0; text.size <= SHORT_BYTES && i < text.size; i++)
        bits |= text.data[i];
    return bits < 0x80 ||
           simdjson::validate_utf8(reinterpret_cast<const char *>(text.data), text.size);
}
