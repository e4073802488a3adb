#include "row/mask.h"

#include "row/md5.h"

void masker_init(struct masker *masker, const char *secret)
{
    *masker = (struct masker){.keyed = secret != NULL};
    hmac_sha256_set_key(&masker->hmac, secret ? strlen(secret) : 0,
                        (const uint8_t *)(secret ? secret : ""));
}

size_t mask_digest(struct masker *masker, enum mask mask, struct bytes text,
                   uint8_t digest[MASK_BYTES_MAX])
{
    const uint8_t *data = text.size ? text.data : (const uint8_t *)"";
    if (mask == MASK_MD5) {
        md5_of(text, digest);
        return MD5_BYTES;
    }
    hmac_sha256_update(&masker->hmac, text.size, data);
    hmac_sha256_digest(&masker->hmac, SHA256_DIGEST_SIZE, digest);
    return SHA256_DIGEST_SIZE;
}

static inline char hex_digit(uint8_t nibble)
{
    return (char)(nibble + (nibble > 9 ? 'a' - 10 : '0'));
}

static inline void hex_run(char *restrict out, const uint8_t *restrict in, size_t size)
{
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
    for (size_t i = 0; i < size; i++) {
        out[2 * i] = hex_digit(in[i] >> 4);
        out[2 * i + 1] = hex_digit(in[i] & 15);
    }
}

char *hex_print(char *out, struct bytes bytes)
{
    /* A run of a constant size becomes a few vector instructions. */
    enum { RUN = 16 };
    size_t done = 0;
    for (; done + RUN <= bytes.size; done += RUN)
        hex_run(out + 2 * done, bytes.data + done, RUN);
    if (done < bytes.size)
        hex_run(out + 2 * done, bytes.data + done, bytes.size - done);
    return out + 2 * bytes.size;
}
