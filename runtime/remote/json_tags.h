/* The keys that make a JSON object stand for something that JSON lacks. */
#pragma once

#include <ramie/value.h>

typedef enum ramie_json_tag {
    RAMIE_TAG_STRING,
    RAMIE_TAG_SYMBOL,
    RAMIE_TAG_BYTES,
    RAMIE_TAG_BLOB,
    RAMIE_TAG_DOUBLE,
    RAMIE_TAG_MAP,
    RAMIE_TAG_SYMBOLS,
    RAMIE_TAG_TUPLE,
    RAMIE_TAG_ATTACHMENT,
    RAMIE_TAG_TYPE,
    RAMIE_TAG_RANGE,
    RAMIE_TAG_BELOW,
    RAMIE_TAG_NONE
} ramie_json_tag;

/* `key` is a string. */
ramie_json_tag ramie_json_tag_of(const ramie_value *key);
