/* MD5 is one long chain of steps, so a single text keeps most of the processor idle. With AVX2,
 * each step of RFC 1321 is taken for eight texts at once, in two such groups that fill each other's
 * waits. Other processors, and a few texts, go through Nettle. */
#include "row/md5.h"

#include <assert.h>
#include <nettle/md5.h>

enum { STATE_WORDS = 4, BLOCK_WORDS = 16 };

static const uint32_t START[STATE_WORDS] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};

static void pad(struct bytes text, uint8_t block[MD5_BLOCK_SIZE])
{
    uint64_t bits = htole64(8 * text.size);
    memset(block, 0, MD5_BLOCK_SIZE);
    *put_bytes(block, text) = 0x80;
    memcpy(block + MD5_BLOCK_SIZE - sizeof bits, &bits, sizeof bits);
}

static void hash_block(const uint8_t block[MD5_BLOCK_SIZE], uint8_t digest[MD5_BYTES])
{
    uint32_t state[STATE_WORDS];
    memcpy(state, START, sizeof state);
    nettle_md5_compress(state, block);
    for (size_t i = 0; i < STATE_WORDS; i++)
        state[i] = htole32(state[i]);
    memcpy(digest, state, MD5_BYTES);
}

/* For a name or a phone number, Nettle's buffering would cost a third as much again. */
void md5_of(struct bytes text, uint8_t digest[MD5_BYTES])
{
    if (text.size > MD5_SHORT_BYTES) {
        struct md5_ctx md5;
        md5_init(&md5);
        md5_update(&md5, text.size, text.data);
        md5_digest(&md5, MD5_BYTES, digest);
        return;
    }
    uint8_t block[MD5_BLOCK_SIZE];
    pad(text, block);
    hash_block(block, digest);
}

#ifdef __x86_64__

#include <immintrin.h>

enum { GROUP_LANES = 8, GROUPS = MD5_LANES / GROUP_LANES, FEW_TEXTS = 2 };

/* The same word of each text of a group. */
typedef uint32_t words __attribute__((vector_size(4 * GROUP_LANES)));

/* For step i, counted from 1: the whole part of 2^32 * |sin i|. */
static const uint32_t SINES[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

static const int ROTATIONS[4][4] = {
    {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};

#define WITH_AVX2 __attribute__((target("avx2")))

/* Swaps rows and columns of a square of four by four words, in each half of the vectors. */
WITH_AVX2 ALWAYS_INLINE void transpose(words square[4])
{
    __m256i *rows = (__m256i *)square;
    __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]);
    __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]);
    __m256i high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
    __m256i high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
    rows[0] = _mm256_unpacklo_epi64(low01, low23);
    rows[1] = _mm256_unpackhi_epi64(low01, low23);
    rows[2] = _mm256_unpacklo_epi64(high01, high23);
    rows[3] = _mm256_unpackhi_epi64(high01, high23);
}

WITH_AVX2 ALWAYS_INLINE void take_step(unsigned step, words state[STATE_WORDS],
                                       const words block[BLOCK_WORDS])
{
    unsigned round = step / 16;
    unsigned word = (unsigned[]){step, 5 * step + 1, 3 * step + 5, 7 * step}[round] % BLOCK_WORDS;
    int rotation = ROTATIONS[round][step % 4];
    words a = state[0], b = state[1], c = state[2], d = state[3];
    a += SINES[step] + block[word];
    a += round == 0   ? d ^ (b & (c ^ d))
         : round == 1 ? c ^ (d & (b ^ c))
         : round == 2 ? b ^ c ^ d
                      : c ^ (b | ~d);
    state[0] = d;
    state[1] = b + (a << rotation | a >> (32 - rotation));
    state[2] = b;
    state[3] = c;
}

/* Lanes that are not in use hash what they last held, and their digests are dropped. */
WITH_AVX2 static void hash_lanes(const struct md5_queue *queue, uint8_t *out)
{
    words blocks[GROUPS][BLOCK_WORDS], states[GROUPS][STATE_WORDS];
    for (size_t group = 0; group < GROUPS; group++) {
        for (size_t word = 0; word < BLOCK_WORDS; word += 4) {
            for (size_t i = 0; i < 4; i++) {
                const uint8_t *low = queue->blocks[group * GROUP_LANES + i] + 4 * word;
                const uint8_t *high = queue->blocks[group * GROUP_LANES + i + 4] + 4 * word;
                blocks[group][word + i] =
                    (words)_mm256_loadu2_m128i((const void *)high, (const void *)low);
            }
            transpose(&blocks[group][word]);
        }
        for (size_t i = 0; i < STATE_WORDS; i++)
            states[group][i] = (words){0} + START[i];
    }
#pragma GCC unroll 64
    for (unsigned step = 0; step < 64; step++)
        for (size_t group = 0; group < GROUPS; group++)
            take_step(step, states[group], blocks[group]);

    words digests[GROUPS][STATE_WORDS];
    for (size_t group = 0; group < GROUPS; group++) {
        for (size_t i = 0; i < STATE_WORDS; i++)
            digests[group][i] = states[group][i] + START[i];
        transpose(digests[group]);
    }
    for (size_t lane = 0; lane < queue->count; lane++) {
        const uint8_t *pair = (const uint8_t *)&digests[lane / GROUP_LANES][lane % 4];
        memcpy(out + queue->places[lane], pair + lane / 4 % 2 * MD5_BYTES, MD5_BYTES);
    }
}

#endif

void md5_queue_flush(struct md5_queue *queue, struct buf *out)
{
#ifdef __x86_64__
    if (queue->count > FEW_TEXTS && __builtin_cpu_supports("avx2")) {
        hash_lanes(queue, out->data);
        queue->count = 0;
    }
#endif
    for (size_t lane = 0; lane < queue->count; lane++)
        hash_block(queue->blocks[lane], out->data + queue->places[lane]);
    queue->count = 0;
}

void md5_queue_add(struct md5_queue *queue, struct bytes text, struct buf *out, size_t place)
{
    assert(text.size <= MD5_SHORT_BYTES && place + MD5_BYTES <= out->size);
    if (queue->count == MD5_LANES)
        md5_queue_flush(queue, out);
    pad(text, queue->blocks[queue->count]);
    queue->places[queue->count++] = place;
}
